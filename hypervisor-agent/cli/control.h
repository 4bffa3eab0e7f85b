/* The client's side of the control socket, whose protocol node/node.h gives. */
#pragma once

#include <jansson.h>

/* Takes `request` over. Returns the result, or NULL after saying why on standard error. */
json_t *control_ask(json_t *request);
