/*
 * Keeps a few built-in monitors ready: each has a VM with the runtime in it, is jailed, and waits
 * for a function. Until then it holds nothing of any function's.
 */
#pragma once

#include "image/template.h"
#include "node/child.h"

#include <stdbool.h>

/* If SURE_BLANK_VMS is not a number that will do, says so and returns false. */
bool blank_open(void);
/* Makes those that are missing, at the next lull. Any template will do, for its base. */
void blank_refill(const struct template *template);
/* Makes `child`, which is set up as for child_start, one of them. False if there is none. */
bool blank_take(struct child *child);
/* Makes it a new monitor instead. Returns 0 or -errno. */
int blank_start_new(struct child *child);
void blank_close(void);
