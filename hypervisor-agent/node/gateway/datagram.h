/* The UDP ports of --coap and --coaps. The agent holds them, so they outlast a gateway. */
#pragma once

#include "node/node.h"

#include <stdbool.h>

/* Says why not on standard error. */
bool datagram_reserve(const struct node_options *options);
/* To a new gateway. */
void datagram_hand_over(void);
void datagram_announce(void);
