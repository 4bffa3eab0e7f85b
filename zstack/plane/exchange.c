/* An exchange waits in its service's queue, then in a ring, and keeps its request until it ends. */
#include "plane/builtin.h"
#include "plane/domain.h"

#include "plane/peers.h"
#include "plane/stream.h"
#include "plane/watch.h"

#include <string.h>

/* Beyond this, a function is overloaded: even a fast one would keep the last of them for long. */
#define MAX_WAITING 16384
/* Between looks at held events, for each that waits. Looking then takes a tenth of the time. */
#define HELD_PAUSE_NS 400
/* A call's cookie is its exchange; or, once that is abandoned, its service and this bit. */
#define ORPHAN 1UL

/*
 * First come, first served, and only the first one's deadline is watched. No client's is earlier
 * than those ahead of it, and a calling function times out by itself.
 */
static void enqueue(struct exchange *exchange, bool goes_first)
{
    struct service *service = exchange->service;
    if (goes_first)
        TAILQ_INSERT_HEAD(&service->waiting, exchange, waiting);
    else
        TAILQ_INSERT_TAIL(&service->waiting, exchange, waiting);

    exchange->call = NULL;
    exchange->job = NULL;
    service->waiting_count++;
    if (!service->backlogged)
        TAILQ_INSERT_TAIL(&service->domain->backlog, service, entry);
    service->backlogged = true;
    domain_activate(service->domain);
}

static void dequeue(struct exchange *exchange)
{
    struct service *service = exchange->service;
    if (service->last_held == exchange)
        service->last_held = TAILQ_PREV(exchange, exchange_queue, waiting);
    TAILQ_REMOVE(&service->waiting, exchange, waiting);
    service->waiting_count--;
}

void exchange_repeat(struct exchange *exchange)
{
    exchange->service->last_held = NULL; /* it is older than those */
    enqueue(exchange, true);
}

void exchange_continue(struct exchange *exchange, uint64_t now)
{
    exchange->deadline = sure_min(exchange->deadline, now + exchange->service->timeout);
    /* A rate is kept where the function runs, since requests come to it from every node. */
    exchange->retry_after = peer_is_wanted(exchange) ? 0 : watch_admit(exchange, now);
    enqueue(exchange, exchange->retry_after);
}

void exchange_start(struct exchange *exchange)
{
    exchange->deadline = SURE_NEVER;
    exchange->hops = 0;
    exchange->is_from_peer = false;
    uint64_t now = node_clock();
    watch_arrival(exchange, now);
    exchange_continue(exchange, now);
}

struct sure_message exchange_message(const struct exchange *exchange, uint64_t now)
{
    return (struct sure_message){
        .sent = now,
        .deadline = exchange->deadline,
        .hops = exchange->hops,
        .trace = exchange->trace,
        .trace_size = exchange->trace_size,
        .head = exchange->head,
        .head_size = exchange->head_size,
        .body = exchange->body.data,
        .body_size = exchange->body.size,
        .buffer = body_span(&exchange->body),
    };
}

void exchange_abandon(struct exchange *exchange)
{
    watch_end(exchange, node_clock() < exchange->deadline ? -ECANCELED : -ETIMEDOUT, 0);
    if (exchange->call) {
        exchange->call->cookie = (uint64_t)exchange->service | ORPHAN;
        if (exchange->call->flow)
            exchange->call->flow->under_way--;
        exchange->call->flow = NULL;
    } else if (exchange->job && exchange->is_away) {
        peer_abandon(exchange->job);
    } else if (exchange->job) {
        exchange->service->builtin->abandon(exchange->job);
    } else {
        dequeue(exchange);
    }
    body_free(&exchange->body);
}

void exchange_finish(struct exchange *exchange, struct reply *reply)
{
    watch_end(exchange, reply->status, reply->size);
    body_free(&exchange->body);
    exchange->done(exchange, reply);
    body_free(&reply->pages);
}

/* A request that has been given up leaves its buffer on offer until the function gets to it. */
static bool may_offer(struct service *service, uint32_t steps)
{
    if (!steps || service->most_on_offer + steps <= QUOTA_STEPS)
        return true;
    service->most_on_offer = 0;
    const struct sure_outbound *outbound;
    SLIST_FOREACH (outbound, &service->target->outbounds, sibling)
        if (outbound->unanswered && outbound->for_follow_ups == !service->follow_ups)
            service->most_on_offer +=
                pool_count_offers(&service->domain->port.pool, outbound->link.cell);
    return service->most_on_offer + steps <= QUOTA_STEPS;
}

static int send_request(struct exchange *exchange, uint64_t now)
{
    struct service *service = exchange->service;
    if (now >= exchange->deadline)
        return -ETIMEDOUT;
    if (service->has_ended)
        return -ENOENT;
    exchange->is_away = peer_is_wanted(exchange);
    if (exchange->is_away)
        return peer_start(exchange, now);
    if (service->builtin)
        return service->builtin->start(service->builtin_state, exchange);
    struct body *body = &exchange->body;
    if (!body->pool && body->size > CONFIG_SURE_COPY_THRESHOLD &&
        body_move_to_pool(body, &service->domain->port.pool, body->size, POOL_SPARE_RESERVE))
        return -EBUSY;

    struct sure_message request = exchange_message(exchange, now);
    request.flow = exchange->flow;
    request.origin = service->follow_ups ? 0 : exchange->origin;
    if (!service->follow_ups && !request.origin)
        return -ECONNRESET;
    uint32_t steps = body->pool ? pool_steps(body->size) : 0;
    if (!may_offer(service, steps))
        return -EAGAIN;
    int error = caller_send(&service->domain->caller, service->target, &request, (uint64_t)exchange,
                            &exchange->call);
    if (!error && body->pool) {
        body_give_away(body);
        service->most_on_offer += steps;
    }
    return error;
}

static void fail(struct exchange *exchange, int error)
{
    dequeue(exchange);
    exchange_finish(exchange,
                    &(struct reply){.status = error, .retry_after = exchange->retry_after});
}

/*
 * An event cannot follow its publisher's last to where requests no longer go, nor can a later one.
 * A send cannot tell: it may have stopped at the quota, before it looked for a link.
 */
static bool waits_for_its_flow(const struct exchange *exchange)
{
    const struct service *service = exchange->service;
    struct sure_outbound *unused;
    return exchange->flow && exchange->flow->under_way &&
           (exchange->is_away ||
            balance_choose(&service->domain->caller, service->target,
                           &(struct sure_message){.flow = exchange->flow}, &unused));
}

static struct exchange *first_after_held(const struct service *service)
{
    return service->last_held ? TAILQ_NEXT(service->last_held, waiting)
                              : TAILQ_FIRST(&service->waiting);
}

static uint64_t next_release(const struct service *service)
{
    return service->released_at + service->waiting_count * HELD_PAUSE_NS;
}

/* False if it is too soon to try the held events again. */
static bool release_held(struct service *service, uint64_t now)
{
    static uint64_t rounds;
    if (service->last_held && now != service->released_at && now < next_release(service))
        return false;
    service->last_held = NULL;
    service->released_at = now;
    service->round = ++rounds;
    return true;
}

/*
 * Events that wait for their flows are held at the front, and the rest pass them. Until they are
 * released, later events of those flows join them untried. Returns when to come again.
 */
static uint64_t send_waiting(struct service *service, uint64_t now)
{
    struct exchange *exchange;
    bool may_be_free = !release_held(service, now);
    while ((exchange = TAILQ_FIRST(&service->waiting)) && exchange->retry_after)
        fail(exchange, -EAGAIN);
    while ((exchange = first_after_held(service))) {
        bool is_held = exchange->flow && exchange->flow->held_in == service->round;
        int error = exchange->retry_after || is_held ? -EAGAIN : send_request(exchange, now);
        if (!error) {
            dequeue(exchange);
            continue;
        }
        if (error != -EAGAIN || exchange->retry_after) {
            fail(exchange, error);
        } else if (service->waiting_count > MAX_WAITING) {
            fail(TAILQ_LAST(&service->waiting, exchange_queue), -EBUSY);
        } else if (is_held || waits_for_its_flow(exchange)) {
            exchange->flow->held_in = service->round;
            service->last_held = exchange;
            continue;
        } else {
            break;
        }
        may_be_free = true; /* `done` may have ended an earlier event of a held flow */
    }
    if (TAILQ_EMPTY(&service->waiting))
        return SURE_NEVER;
    return service->last_held && may_be_free ? next_release(service)
                                             : TAILQ_FIRST(&service->waiting)->deadline;
}

uint64_t exchanges_send(struct domain *domain, uint64_t now)
{
    uint64_t earliest = SURE_NEVER;
    for (struct service *service = TAILQ_FIRST(&domain->backlog), *next; service; service = next) {
        earliest = sure_min(earliest, send_waiting(service, now));
        next = TAILQ_NEXT(service, entry);
        if (TAILQ_EMPTY(&service->waiting)) {
            TAILQ_REMOVE(&domain->backlog, service, entry);
            service->backlogged = false;
        }
    }
    return earliest;
}

/* A stream that nobody will read would keep its place in the function until its timeout. */
void exchange_bury(struct service *service, struct reply *reply)
{
    struct stream *stream = NULL;
    if (service_follow_ups(service))
        stream_open(&stream, service, reply);
    if (stream)
        stream_cancel(stream);
    body_free(&reply->pages);
}

static void complete(struct domain *domain, const struct sure_outcome *outcome)
{
    static char head[SURE_MAX_HEAD];
    const struct sure_message *message = &outcome->reply;
    struct body pages = body_in_pool(&domain->port.pool, message->buffer, message->body_size);
    if (message->head_size)
        memcpy(head, message->head, message->head_size);
    struct reply reply = {
        .status = message->status,
        .head = head,
        .head_size = message->head_size,
        .data = pages.pool ? pages.data : message->body,
        .size = message->body_size,
        .pages = pages,
        .origin = (uint32_t)message->origin,
    };
    if (outcome->cookie & ORPHAN) {
        exchange_bury((struct service *)(outcome->cookie & ~ORPHAN), &reply);
        return;
    }

    struct exchange *exchange = (struct exchange *)outcome->cookie;
    exchange->call = NULL;
    if (message->status != -ERESTART) {
        exchange_finish(exchange, &reply);
        return;
    }
    if (pages.pool)
        exchange->body = pages;
    exchange_repeat(exchange);
}

void exchanges_complete(struct domain *domain, uint64_t now)
{
    struct sure_outcome outcome;
    bool has_ended_any = false;
    for (; caller_next(&domain->caller, now, &outcome); has_ended_any = true)
        complete(domain, &outcome);
    /* An ending may free a flow, and any answer may mean that offers were taken. Neither rings. */
    if ((has_ended_any || domain->port.unflushed) && !TAILQ_EMPTY(&domain->backlog))
        domain_activate(domain);
}
