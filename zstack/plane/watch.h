/*
 * The caller's sidecar for what enters a domain: rate limits, tallies, entries and traces. A call
 * within a domain gets these from its runtime, bar the rate limit of a `url` function.
 */
#pragma once

#include "contract/board.h"
#include "plane/exchange.h"

/* Takes the descriptors over. Returns 0 or -errno. */
int watch_start(const struct board_order *order, int board_file, int entries);

/* For a request from outside the node. Gives it its account, and its hop in a trace. */
void watch_arrival(struct exchange *exchange, uint64_t now);
/* Charges a request to its service's rate. Returns 0, or else how long to wait. */
uint64_t watch_admit(const struct exchange *exchange, uint64_t now);
/* `status` is an HTTP status or -errno. Does nothing for an exchange without an account. */
void watch_end(const struct exchange *exchange, int status, size_t reply_size);
