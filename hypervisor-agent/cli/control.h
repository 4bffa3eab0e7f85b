/* The client's side of the control socket, whose protocol node/node.h gives. */
#pragma once

#include <jansson.h>
#include <stdbool.h>

/* Takes `request` over. Returns the result, or NULL after saying why on standard error. */
json_t *control_ask(json_t *request);

bool control_is_there(void);
/* The same, but says so if no node is. */
bool control_check(void);
