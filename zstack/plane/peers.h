/*
 * The links to the gateways of other nodes (docs/cluster.md), as the rest of the gateway sees them.
 * A peer has the cluster's key and is believed about policy, but every byte from it is checked.
 */
#pragma once

#include "contract/orders.h"
#include "plane/exchange.h"

/* GATEWAY_CLUSTER, _PEER, _PLACE or _ASK_PEER. Takes the descriptors over. Returns 0 or -errno. */
int peers_obey(const struct gateway_order *order, const int fds[2]);
/* Ends a turn of the loop, with one write for each link. Returns whether another turn is needed. */
bool peers_flush(void);

/* Whether another node is to serve it, as things stand. */
bool peer_is_wanted(const struct exchange *exchange);
/* For one that is. As a built-in service's `start` and `abandon`; but it watches the deadline. */
int peer_start(struct exchange *exchange, uint64_t now);
void peer_abandon(void *job);

/*
 * Sends a copy to each peer that has a link, after all earlier ones, unless it has come from a
 * peer. Returns how many; if any, `done` runs once they have all answered. Or -errno, with none
 * sent: after -EAGAIN, try again when the domain is pumped.
 */
int peer_spread(const struct exchange *original, void (*done)(void *context, int error),
                void *context);
/* One whose link broke comes back to its service, which must fail it. */
bool peer_is_copy(const struct exchange *exchange);
