/*
 * The gateway's side of each domain's data plane. It trusts the agent and nothing in a pool: a
 * guest that writes nonsense there can fail the requests of its own domain, and no more.
 */
#pragma once

#include "contract/orders.h"
#include "core/caller.h"
#include "plane/exchange.h"

#include <ev.h>

/* What the gateway will hold in a pool for any one party. */
#define QUOTA_STEPS (CONFIG_SURE_BUFFER_QUOTA_MIB * SURE_MIB / SURE_STEP)
/* In halves of a quota. Requests may be waiting for follow-ups, and replies cannot wait. */
enum share { REQUESTS_SHARE = 2, FOLLOW_UPS_SHARE, REPLIES_SHARE };

struct service {
    struct domain *domain;
    struct sure_target *target; /* shared with its twin */
    struct service *follow_ups; /* a twin with a queue of its own, or itself; NULL in that twin */
    uint64_t timeout, max_body;
    struct board_service watch;    /* zeros in the twin */
    const struct builtin *builtin; /* NULL if instances answer it */
    void *builtin_state;
    char app[SURE_MAX_NAME + 1], function[SURE_MAX_NAME + 1];
    struct placement *placement; /* in a cluster; shared with its twin */
    bool has_ended;
    TAILQ_HEAD(exchange_queue, exchange) waiting; /* not in a ring yet */
    size_t waiting_count;
    struct exchange *last_held; /* of the events at the front that wait for their flows, or NULL */
    uint64_t released_at,
        round;              /* when those were last tried, and a number that is new each time */
    uint32_t most_on_offer; /* steps that it has been sent, and perhaps not yet taken */
    bool backlogged;
    TAILQ_ENTRY(service) entry;
};

struct domain {
    struct sure_port port;
    struct sure_caller caller;
    uint32_t number;
    ev_io doorbell;
    int *peer_doorbells; /* by seat, which keeps its doorbell from one member to the next */
    ev_timer timer;
    uint64_t timer_due, worked_at;
    TAILQ_HEAD(, service) backlog;
    TAILQ_HEAD(, bridge) bridges;
    struct holdings {
        size_t bytes, steps; /* on the heap, and in pools */
    } relayed;               /* for the calls that leave this domain */
    struct holdings linked;  /* for the calls to its services that cross to or from other nodes */
    size_t stalled_steps;    /* of replies that wait for HTTP clients to read */
    uint32_t outside_jobs;   /* requests that its `url` functions are making */
    _Atomic uint64_t traces_asked, traces_sampled; /* limits: see watch.c */
    size_t bodies;                                 /* that the gateway holds in the pool */
    bool active, has_new_work, has_ended;
    TAILQ_ENTRY(domain) entry;
};

/* domain.c */

void domains_start(int channel);
/* NULL if there is none. */
struct service *service_numbered(uint32_t number);
/* Carries out an order from the agent, and takes over its descriptors. Returns 0 or -errno. */
int domains_obey(const struct gateway_order *order, const int fds[2]);
/* Has the event loop pump this domain until only a doorbell can bring it more to do. */
void domain_activate(struct domain *domain);
/* Whether any call is queued or unanswered. */
bool domains_are_busy(void);
/* False if the agent cannot hear just now. The event loop then turns when it can. */
bool domain_tell_agent(struct domain *domain, enum sure_control_kind kind,
                       const struct sure_control *control);

/* bridge.c */

/* Returns 0 or -errno. */
int bridge_up(struct domain *domain, struct service *service, const struct sure_control *up);
/* LINK_DOWN; or REFUSED, once policy no longer allows what the link was made for. */
void bridge_hear(struct domain *domain, enum sure_control_kind kind,
                 const struct sure_control *control);
/* Moves the calls that leave this domain along. False if it has to be called again. */
bool bridges_pump(struct domain *domain, uint64_t now);

/* exchange.c */

/* Like exchange_start, for a call that brings its own deadline, hops and account. */
void exchange_continue(struct exchange *exchange, uint64_t now);
/* For one that no function has seen: it waits again, at the head of its queue. */
void exchange_repeat(struct exchange *exchange);
/* For a reply that nobody waits for. Closes its stream, if it opens one, and frees its pages. */
void exchange_bury(struct service *service, struct reply *reply);
/* Frees the request, runs `done`, and frees the pages that it leaves. */
void exchange_finish(struct exchange *exchange, struct reply *reply);
/* Its head and body. */
struct sure_message exchange_message(const struct exchange *exchange, uint64_t now);
/* Sends what waits, as far as there is room. Returns when the rest need another look. */
uint64_t exchanges_send(struct domain *domain, uint64_t now);
/* Completes the exchanges that have ended. */
void exchanges_complete(struct domain *domain, uint64_t now);

/* body.c */

/* Returns 0 or -EBUSY. */
int body_move_to_pool(struct body *body, struct sure_pool *pool, size_t capacity,
                      enum pool_reach reach);
struct pool_span body_span(const struct body *body);
struct body body_in_pool(struct sure_pool *pool, struct pool_span span, size_t size);
/* For one in a pool that has been sent. */
void body_give_away(struct body *body);
