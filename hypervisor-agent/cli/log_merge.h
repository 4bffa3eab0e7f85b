/* An app's log from all the nodes of a cluster. */
#pragma once

#include <stdbool.h>
#include <stdio.h>

/* Whether a node is running here, and is in one. */
bool log_merge_is_needed(void);
/* The lines that are new since the last call, in order of time. The caller closes the stream. */
FILE *log_merge_next(const char *app);
