/*
 * Calls between domains. A caller's link ends at the gateway, which copies each request into the
 * callee's pool and each reply back. The agent has checked policy before it made the link.
 */
#include "abi/topic.h"
#include "plane/domain.h"

#include "core/trace.h"
#include "plane/watch.h"

#include <stdlib.h>
#include <string.h>

/*
 * Past a domain's quota, of heap or of QUOTA_STEPS, further requests wait in the caller's ring.
 * Follow-ups, for which those may be waiting, get more. Replies cannot wait: they get more still,
 * and then fail.
 */
#define MAX_HEAP (64 * SURE_MIB)
#define MAX_RELAYS 4096 /* on one link: as many calls as an instance can make */
/* For all of a domain's calls together, in one turn of the event loop, so they hold nobody up. */
#define COPY_PER_TURN (256 * SURE_KIB)

struct relay {
    struct exchange exchange; /* its head and body are the request's, and later the reply's */
    struct bridge *bridge;
    uint64_t call;
    struct holdings charged;
    struct body source; /* what is still to be copied into the exchange's body */
    int status;         /* 0 until there is a reply */
    TAILQ_ENTRY(relay) entry;
};

TAILQ_HEAD(relay_list, relay);

struct bridge {
    struct sure_link link;
    struct domain *domain; /* the caller's */
    struct service *service;
    struct relay_list exchanging; /* with the callee */
    struct relay_list moving;     /* being copied */
    struct relay_list answered;   /* waiting for room in the ring */
    size_t relay_count;
    size_t most_on_offer;  /* steps of replies that its caller may not have taken */
    struct sure_flow flow; /* of its events */
    uint32_t account;
    int refusal;
    enum { OPEN, BROKEN, REPORTED, DOWN } state;
    TAILQ_ENTRY(bridge) entry;
};

static void charge(struct relay *relay, struct holdings holdings)
{
    struct holdings *total = &relay->bridge->domain->relayed;
    total->bytes += holdings.bytes - relay->charged.bytes;
    total->steps += holdings.steps - relay->charged.steps;
    relay->charged = holdings;
}

static bool is_within(const struct domain *domain, enum share share)
{
    return 2 * domain->relayed.bytes < share * MAX_HEAP &&
           2 * domain->relayed.steps < share * QUOTA_STEPS;
}

static void empty(struct relay *relay)
{
    free((char *)relay->exchange.head);
    relay->exchange.head = NULL;
    relay->exchange.head_size = 0;
    free(relay->exchange.trace);
    relay->exchange.trace = NULL;
    relay->exchange.trace_size = 0;
    body_free(&relay->exchange.body);
    body_free(&relay->source);
    charge(relay, (struct holdings){sizeof *relay, 0});
}

static void destroy(struct relay *relay, struct relay_list *list)
{
    TAILQ_REMOVE(list, relay, entry);
    relay->bridge->relay_count--;
    empty(relay);
    charge(relay, (struct holdings){0, 0});
    free(relay);
}

static void fail(struct relay *relay, int error)
{
    empty(relay);
    relay->status = error;
}

static bool copy_of(const char *bytes, size_t size, char **copy)
{
    *copy = size ? malloc(size) : NULL;
    if (*copy)
        memcpy(*copy, bytes, size);
    return *copy || !size;
}

/* Copies a head and a small body now, or makes room in `pool` for the relay's `source`. */
static void load(struct relay *relay, const char *head, size_t head_size, const char *data,
                 size_t size, struct sure_pool *pool, enum pool_reach reach)
{
    struct exchange *exchange = &relay->exchange;
    struct body *body = &exchange->body;
    char *head_copy;
    bool ok = copy_of(head, head_size, &head_copy);
    exchange->head = head_copy;
    exchange->head_size = head_size;
    if (relay->source.pool == pool) {
        *body = relay->source; /* to or from a built-in service of the same domain */
        relay->source = (struct body){0};
    } else if (relay->source.pool) {
        ok = ok && !body_move_to_pool(body, pool, size, reach);
    } else {
        ok = ok && copy_of(data, size, &body->data);
        body->size = body->capacity = size;
    }
    charge(relay,
           (struct holdings){sizeof *relay + (exchange->trace ? sizeof *exchange->trace : 0) +
                                 head_size + (body->pool ? 0 : size),
                             body_span(body).count});
    if (!ok || !is_within(relay->bridge->domain, REPLIES_SHARE))
        fail(relay, -EBUSY);
}

static void on_reply(struct exchange *exchange, struct reply *reply)
{
    struct relay *relay = (struct relay *)exchange;
    struct bridge *bridge = relay->bridge;
    empty(relay);
    relay->status = reply->status;
    exchange->origin = reply->origin;
    relay->source = reply->pages;
    reply->pages = (struct body){0};
    load(relay, reply->head, reply->head_size, reply->data, reply->size, &bridge->domain->port.pool,
         POOL_WHOLE);
    TAILQ_REMOVE(&bridge->exchanging, relay, entry);
    TAILQ_INSERT_TAIL(&bridge->moving, relay, entry);
    domain_activate(bridge->domain);
}

static void keep_trace(struct exchange *exchange, const struct sure_message *request)
{
    if (!request->trace_size || !(exchange->trace = malloc(sizeof *exchange->trace)))
        return;
    trace_load(exchange->trace, request);
    exchange->trace_size = request->trace_size;
}

/* Its relay has kept nothing of it. */
static void watch_refusal(const struct relay *relay, const struct sure_message *request)
{
    struct sure_trace trace;
    struct exchange refused = relay->exchange;
    refused.head = request->head;
    refused.head_size = request->head_size;
    refused.trace = &trace;
    if ((refused.trace_size = request->trace_size))
        trace_load(&trace, request);
    watch_end(&refused, relay->status, 0);
}

static bool take_request(struct bridge *bridge, uint64_t now)
{
    struct sure_message request;
    int found = link_peek(&bridge->link, &request);
    struct relay *relay = found > 0 ? malloc(sizeof *relay) : NULL;
    if (found && !relay)
        bridge->state = BROKEN;
    if (!relay)
        return false;

    struct service *service = bridge->service;
    *relay = (struct relay){
        .exchange = {.service = service, .done = on_reply},
        .bridge = bridge,
        .call = request.call,
    };
    relay->exchange.deadline = request.deadline;
    relay->exchange.hops = request.hops;
    relay->exchange.origin = request.origin >> 32;
    relay->exchange.account = bridge->account;
    relay->exchange.is_paid = bridge->domain == service->domain && !service->builtin;
    relay->exchange.began = now;
    relay->exchange.request_size = request.body_size;
    keep_trace(&relay->exchange, &request);
    if (!link_take(&bridge->link, &request))
        fail(relay, -ECONNRESET);
    else
        relay->source = body_in_pool(&bridge->domain->port.pool, request.buffer, request.body_size);
    if (request.body_size > service->max_body)
        fail(relay, -EMSGSIZE);
    if (bridge->refusal)
        fail(relay, bridge->refusal);
    if (!relay->status)
        load(relay, request.head, request.head_size, request.body, request.body_size,
             &service->domain->port.pool, POOL_SPARE_RESERVE);
    bool is_event = topic_heads(relay->exchange.head, relay->exchange.head_size);
    if (is_event && service->domain != bridge->domain) /* topics belong to their app */
        fail(relay, -EACCES);
    if (relay->status)
        watch_refusal(relay, &request);
    if (is_event)
        relay->exchange.flow = &bridge->flow;
    link_consume(&bridge->link);

    bridge->relay_count++;
    TAILQ_INSERT_TAIL(&bridge->moving, relay, entry);
    return true;
}

/* Returns whether the body is whole. */
static bool copy_some(struct relay *relay, size_t *allowance)
{
    struct body *from = &relay->source, *to = &relay->exchange.body;
    if (!from->pool)
        return true;
    size_t size = sure_min(from->size - to->size, *allowance);
    memcpy(to->data + to->size, from->data + to->size, size);
    to->size += size;
    *allowance -= size;
    if (to->size < from->size)
        return false;
    body_free(from);
    return true;
}

static size_t on_offer_to(const struct bridge *own, bool recounts)
{
    size_t steps = 0;
    struct bridge *bridge;
    TAILQ_FOREACH (bridge, &own->domain->bridges, entry) {
        if (bridge->link.peer != own->link.peer)
            continue;
        if (recounts && bridge->most_on_offer)
            bridge->most_on_offer = pool_count_offers(&own->domain->port.pool, bridge->link.cell);
        steps += bridge->most_on_offer;
    }
    return steps;
}

/* Taking an offer rings no doorbell, so a reply cannot wait for a caller that leaves them. */
static bool may_offer(const struct bridge *bridge, size_t steps)
{
    return !steps || on_offer_to(bridge, false) + steps <= QUOTA_STEPS ||
           on_offer_to(bridge, true) + steps <= QUOTA_STEPS;
}

static bool send_reply(struct relay *relay, uint64_t now)
{
    if (!may_offer(relay->bridge, body_span(&relay->exchange.body).count))
        fail(relay, -EBUSY);
    struct sure_message reply = exchange_message(&relay->exchange, now);
    reply.call = relay->call;
    reply.status = relay->status;
    reply.origin = (uint64_t)relay->exchange.origin << 32;
    if (!link_send(&relay->bridge->link, &reply))
        return false;
    relay->bridge->most_on_offer += reply.buffer.count;
    if (relay->exchange.body.pool)
        body_give_away(&relay->exchange.body);
    return true;
}

static void move_relays(struct bridge *bridge, size_t *allowance, uint64_t now)
{
    size_t replied = 0;
    for (struct relay *relay = TAILQ_FIRST(&bridge->moving), *next; relay; relay = next) {
        next = TAILQ_NEXT(relay, entry);
        if (!copy_some(relay, allowance))
            continue;
        TAILQ_REMOVE(&bridge->moving, relay, entry);
        TAILQ_INSERT_TAIL(relay->status ? &bridge->answered : &bridge->exchanging, relay, entry);
        if (!relay->status)
            exchange_continue(&relay->exchange, now);
    }
    for (struct relay *relay = TAILQ_FIRST(&bridge->answered), *next;
         relay && send_reply(relay, now); relay = next) {
        next = TAILQ_NEXT(relay, entry);
        destroy(relay, &bridge->answered);
        replied++;
    }
    /* There may be more to copy, or room for requests that had to wait. */
    if (!*allowance || replied)
        domain_activate(bridge->domain);
}

static void drop_relays(struct bridge *bridge)
{
    for (struct relay *relay = TAILQ_FIRST(&bridge->exchanging), *next; relay; relay = next) {
        next = TAILQ_NEXT(relay, entry);
        exchange_abandon(&relay->exchange);
        destroy(relay, &bridge->exchanging);
    }
    TAILQ_CONCAT(&bridge->moving, &bridge->answered, entry);
    for (struct relay *relay = TAILQ_FIRST(&bridge->moving), *next; relay; relay = next) {
        next = TAILQ_NEXT(relay, entry);
        destroy(relay, &bridge->moving);
    }
}

/* Returns false if the agent has yet to be told something. */
static bool pump(struct bridge *bridge, size_t *allowance, uint64_t now)
{
    struct domain *domain = bridge->domain;
    struct sure_control link = {.cell = bridge->link.cell};
    if (bridge->state == DOWN) {
        drop_relays(bridge);
        link_close(&bridge->link);
        if (!domain_tell_agent(domain, SURE_CONTROL_CLOSED, &link))
            return false;
        TAILQ_REMOVE(&domain->bridges, bridge, entry);
        free(bridge);
        domain_activate(domain); /* another link may have waited for what this one held */
        return true;
    }

    enum share share = service_follow_ups(bridge->service) ? REQUESTS_SHARE : FOLLOW_UPS_SHARE;
    while (bridge->state == OPEN && bridge->relay_count < MAX_RELAYS && is_within(domain, share) &&
           take_request(bridge, now))
        continue;
    move_relays(bridge, allowance, now);
    if (bridge->state == BROKEN && domain_tell_agent(domain, SURE_CONTROL_BROKEN, &link))
        bridge->state = REPORTED;
    return bridge->state != BROKEN;
}

bool bridges_pump(struct domain *domain, uint64_t now)
{
    bool settled = true;
    size_t allowance = COPY_PER_TURN;
    for (struct bridge *bridge = TAILQ_FIRST(&domain->bridges), *next; bridge; bridge = next) {
        next = TAILQ_NEXT(bridge, entry);
        settled &= pump(bridge, &allowance, now);
    }
    /* They take turns at going first. */
    struct bridge *first = TAILQ_FIRST(&domain->bridges);
    if (!allowance && first) {
        TAILQ_REMOVE(&domain->bridges, first, entry);
        TAILQ_INSERT_TAIL(&domain->bridges, first, entry);
    }
    return settled;
}

int bridge_up(struct domain *domain, struct service *service, const struct sure_control *up)
{
    struct bridge *bridge = malloc(sizeof *bridge);
    if (!bridge)
        return -ENOMEM;
    *bridge = (struct bridge){.domain = domain, .service = service, .account = up->account};
    /* It has no streams, so a follow-up would be a request that nobody records. */
    if (up->parent && service->builtin)
        bridge->refusal = -ECONNRESET;
    link_open(&bridge->link, &domain->port, up, LINK_CALLEE);
    TAILQ_INIT(&bridge->exchanging);
    TAILQ_INIT(&bridge->moving);
    TAILQ_INIT(&bridge->answered);
    TAILQ_INSERT_TAIL(&domain->bridges, bridge, entry);
    return 0;
}

void bridge_hear(struct domain *domain, enum sure_control_kind kind,
                 const struct sure_control *control)
{
    struct bridge *bridge;
    TAILQ_FOREACH (bridge, &domain->bridges, entry) {
        if (bridge->link.cell != control->cell)
            continue;
        if (kind == SURE_CONTROL_LINK_DOWN)
            bridge->state = DOWN;
        else
            bridge->refusal = control->error;
    }
}
