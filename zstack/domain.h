/*
 * The gateway's side of each domain's data plane. It trusts the agent and nothing in a pool: a
 * guest that writes nonsense there can fail the requests of its own domain, and no more.
 */
#pragma once

#include "core/caller.h"
#include "exchange.h"
#include "orders.h"

#include <ev.h>

struct service {
    struct domain *domain;
    struct sure_target target;
    uint64_t timeout, max_body;
    TAILQ_HEAD(exchange_queue, exchange) waiting; /* not in a ring yet; earliest deadline first */
    size_t waiting_count;
    bool backlogged;
    TAILQ_ENTRY(service) entry;
};

struct domain {
    struct sure_port port;
    struct sure_caller caller;
    uint32_t number;
    ev_io doorbell;
    ev_timer timer;
    uint64_t timer_due;
    TAILQ_HEAD(, service) backlog;
    bool active;
    TAILQ_ENTRY(domain) entry;
};

/* domain.c */

void domains_start(int channel);
/* Carries out an order from the agent, and takes over its descriptors. Returns 0 or -errno. */
int domains_obey(const struct gateway_order *order, const int fds[2]);
/* Has the event loop pump this domain until it has nothing left to wait for. */
void domain_activate(struct domain *domain);

/* exchange.c */

/* Sends what waits, as far as there is room. Returns the earliest deadline of the rest. */
uint64_t exchanges_send(struct domain *domain, uint64_t now);
/* Completes the exchanges that have ended. */
void exchanges_complete(struct domain *domain, uint64_t now);

/* body.c */

/* Returns 0 or -EBUSY. */
int body_move_to_pool(struct body *body, struct sure_pool *pool, size_t capacity);
struct pool_span body_span(const struct body *body);
struct body body_in_pool(struct sure_pool *pool, struct pool_span span, size_t size);
