/* The end of a link that calls: it chooses a peer, and ends each exchange exactly once. */
#include "peer/placement.h"
#include "peer/roles.h"
#include "plane/builtin.h"
#include "plane/peers.h"
#include "plane/stream.h"

#include <stdlib.h>
#include <string.h>

/* With this much unwritten in a lane, requests stay in their queues, where they can still move. */
#define MAX_UNWRITTEN (128 * SURE_KIB)
/* Follow-ups to all peers share a queue, which one slow link should seldom hold up. */
#define MAX_UNWRITTEN_FOLLOW_UPS (4 * SURE_MIB)
#define DEADLINE_SLACK (2 * SURE_MS) /* so that close deadlines share a search */
/* A flow's origin is ORIGIN_AWAY and a peer; with this too, the next event would overtake a body.
 */
#define FLOW_HELD (1U << 30)

struct call {
    struct errand errand;      /* first */
    struct exchange *exchange; /* NULL once given up; it then waits for the reply, to bury it */
    struct service *service;   /* NULL in a question */
    uint64_t lane_end;         /* the request's frame is written once its lane has come this far */
    struct sure_flow *flow;
    bool is_large, is_request, holds_flow;
    struct reply reply; /* one whose large body has yet to come, with its own copy of the head */
};

/* The body has gone, or never will. */
static void release_flow(struct errand *errand)
{
    struct call *call = (struct call *)errand;
    if (call->holds_flow)
        call->flow->origin &= ~FLOW_HELD;
    call->holds_flow = false;
}

static void leave_flow(struct call *call)
{
    release_flow(&call->errand);
    if (call->flow)
        call->flow->under_way--;
    call->flow = NULL;
}

static void destroy(struct call *call)
{
    leave_flow(call);
    if (call->is_request)
        call->service->placement->loads[peer_number(call->errand.trunk)]--;
    errand_remove(&call->errand);
    free((char *)call->reply.head);
    free(call);
}

static void finish(struct exchange *exchange, struct reply *reply)
{
    if (exchange->service) {
        builtin_finish(exchange, reply);
        return;
    }
    exchange->done(exchange, reply);
    body_free(&reply->pages);
}

static void bury(const struct call *call, struct reply *reply)
{
    if (call->service)
        exchange_bury(call->service, reply);
}

void peer_abandon(void *job)
{
    struct call *call = job;
    struct errand *errand = &call->errand;
    call->exchange = NULL;
    leave_flow(call);
    errand_drop_body(errand);
    trunk_signal(errand->trunk, errand->lane, FRAME_CANCEL, errand->id);
    if (call->reply.status) {
        bury(call, &call->reply);
        destroy(call);
    }
}

static void give_up(struct call *call, int error)
{
    struct exchange *exchange = call->exchange;
    peer_abandon(call);
    finish(exchange, &(struct reply){.status = error});
}

/* For a request that no function has seen. False if its body has been let go. */
static bool send_again(struct call *call)
{
    struct exchange *exchange = call->exchange;
    if (call->errand.cargo)
        sending_stop(&call->errand, &exchange->body);
    if (call->is_large && !exchange->body.size)
        return false;
    destroy(call);
    if (exchange->service)
        exchange_repeat(exchange);
    else
        finish(exchange, &(struct reply){.status = -ERESTART});
    return true;
}

static void end(struct call *call, struct reply *reply)
{
    struct exchange *exchange = call->exchange;
    if (reply->status == -ERESTART) {
        if (send_again(call))
            return;
        reply->status = -ECONNRESET;
    }
    destroy(call);
    finish(exchange, reply);
}

static void on_lost(struct errand *errand)
{
    struct call *call = (struct call *)errand;
    bool is_unseen = errand->cargo || errand->lane->written < call->lane_end;
    if (call->exchange)
        end(call, &(struct reply){.status = is_unseen ? -ERESTART : -ECONNRESET});
    else
        destroy(call);
}

static void on_arrived(struct errand *errand, int error)
{
    struct call *call = (struct call *)errand;
    if (error) {
        give_up(call, error);
        return;
    }
    struct reply reply = call->reply;
    char *head = (char *)reply.head;
    call->reply.head = NULL;
    reply.pages = errand->arriving;
    reply.data = reply.pages.data;
    end(call, &reply);
    free(head);
}

/* A follow-up's reply keeps the origin that it was sent to. */
static uint32_t origin_of(const struct call *call, const struct frame *frame,
                          const struct reply *reply)
{
    const struct trunk *trunk = call->errand.trunk;
    if (!call->is_request)
        return call->exchange ? call->exchange->origin : 0;
    if (!stream_is_opened_by(reply))
        return 0;
    struct far_origin origin = {trunk->transport.greeting.life, peer_number(trunk),
                                frame->fields.service, frame->fields.origin};
    return placement_name_origin(call->service->placement, &origin);
}

static void expect_body(struct call *call, const struct reply *reply)
{
    errand_drop_body(&call->errand);
    call->reply = *reply;
    char *head = malloc(reply->head_size + 1);
    call->reply.head = head ? memcpy(head, reply->head, reply->head_size) : NULL;
    if (!head)
        call->reply.head_size = 0;
    if (!call->exchange)
        peer_abandon(call);
    else if (!head)
        give_up(call, -EBUSY);
    else
        receiving_expect(&call->errand, reply->size, REPLIES_SHARE);
}

static bool on_frame(struct trunk *trunk, struct errand *errand, const struct frame *frame)
{
    (void)trunk;
    struct call *call = (struct call *)errand;
    if (frame->header.kind != FRAME_REPLY || !call || call->reply.status)
        return false;
    struct reply reply = {
        .status = frame->fields.status,
        .head = frame->head,
        .head_size = frame->fields.head_size,
        .data = frame->body,
        .size = frame->fields.body_size,
        .retry_after = sure_min(frame->fields.time, SURE_MAX_TIMEOUT),
    };
    reply.origin = origin_of(call, frame, &reply);
    if (frame_is_large(frame)) {
        expect_body(call, &reply);
    } else if (call->exchange) {
        end(call, &reply);
    } else {
        bury(call, &reply);
        destroy(call);
    }
    return true;
}

const struct trunk_role calling_role = {
    .hear = on_frame, .arrived = on_arrived, .sent = release_flow, .lost = on_lost};

static void on_deadlines(struct ev_loop *loop, ev_timer *timer, int events);

static void watch_deadline(struct trunk *trunk, uint64_t deadline, uint64_t now)
{
    if (deadline >= trunk->next_deadline)
        return;
    trunk->next_deadline = deadline;
    ev_timer_stop(EV_DEFAULT, &trunk->deadlines);
    ev_timer_init(&trunk->deadlines, on_deadlines, seconds_until(deadline + DEADLINE_SLACK, now),
                  0);
    trunk->deadlines.data = trunk;
    ev_timer_start(EV_DEFAULT, &trunk->deadlines);
}

static void on_deadlines(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct trunk *trunk = timer->data;
    uint64_t now = node_clock();
    trunk->next_deadline = SURE_NEVER;
    /* The end of one may end any other, so each goes back to the trunk before it is looked at. */
    struct errand_list *all = &trunk->errands;
    struct errand last = {0};
    TAILQ_INSERT_TAIL(all, &last, entry);
    for (struct errand *errand; (errand = TAILQ_FIRST(all)) != &last;) {
        TAILQ_REMOVE(all, errand, entry);
        TAILQ_INSERT_TAIL(all, errand, entry);
        struct call *call = (struct call *)errand;
        if (call->exchange && call->exchange->deadline <= now)
            give_up(call, -ETIMEDOUT);
        else if (call->exchange)
            watch_deadline(trunk, call->exchange->deadline, now);
    }
    TAILQ_REMOVE(all, &last, entry);
}

/* `frame` has its kind, and says whom it is for. */
static int send_message(struct trunk *trunk, struct lane *lane, struct exchange *exchange,
                        struct frame *frame)
{
    struct call *call = malloc(sizeof *call);
    if (!call)
        return -EBUSY;
    frame->header.call = ++trunk->last_id;
    frame->fields.hops = exchange->hops;
    frame->fields.trace_size = exchange->trace_size;
    frame->fields.head_size = exchange->head_size;
    frame->fields.body_size = exchange->body.size;
    frame->trace = (const char *)exchange->trace;
    frame->head = exchange->head;
    frame->body = exchange->body.data;
    trunk_send(trunk, lane, frame);

    *call = (struct call){
        .exchange = exchange,
        .service = exchange->service,
        .lane_end = lane->queued,
        .is_large = frame_is_large(frame),
        .is_request = frame->header.kind == FRAME_REQUEST,
    };
    errand_add(&call->errand, trunk, lane, frame->header.call);
    if (call->is_large)
        sending_offer(&call->errand, &exchange->body);
    if (call->is_request)
        call->service->placement->loads[peer_number(trunk)]++;
    if (frame->fields.flow) {
        call->flow = exchange->flow;
        call->holds_flow = call->is_large;
        call->flow->origin = ORIGIN_AWAY | peer_number(trunk) | (call->is_large ? FLOW_HELD : 0);
        call->flow->under_way++;
    }
    exchange->job = call;
    return 0;
}

int calling_ask(struct trunk *trunk, struct exchange *exchange)
{
    return send_message(trunk, &trunk->own_lane, exchange,
                        &(struct frame){.header.kind = FRAME_QUESTION});
}

static struct lane *lane_with_room(struct trunk *trunk, struct domain *domain, size_t limit)
{
    struct lane *lane = trunk ? trunk_lane(trunk, domain) : NULL;
    return lane && lane->queued - lane->written < limit ? lane : NULL;
}

bool calling_has_room(struct trunk *trunk, struct domain *domain)
{
    return lane_with_room(trunk, domain, MAX_UNWRITTEN);
}

/* The peer with the fewest open requests for this service. Equals take turns. */
static struct trunk *choose(struct placement *placement)
{
    struct trunk *best = NULL;
    uint32_t least = UINT32_MAX, first = placement->turn++;
    for (uint32_t i = 0; i < placement->peer_count; i++) {
        uint32_t peer = placement->peers[((size_t)first + i) % placement->peer_count];
        struct trunk *trunk = placement->loads[peer] < least ? peer_trunk(peer) : NULL;
        if (calling_has_room(trunk, placement->service->domain)) {
            best = trunk;
            least = placement->loads[peer];
        }
    }
    return best;
}

/* An event follows those that are under way; if they are no longer in the right place, it waits. */
static struct trunk *follow(const struct placement *placement, const struct sure_flow *flow)
{
    for (uint32_t i = 0; i < placement->peer_count; i++)
        if (flow->origin == (ORIGIN_AWAY | placement->peers[i]))
            return peer_trunk(placement->peers[i]);
    return NULL;
}

static uint16_t number_of(const struct sure_flow *flow)
{
    return flow ? ((uintptr_t)flow * 0x9e3779b97f4a7c15 >> 49) + 1 : 0;
}

bool peer_is_wanted(const struct exchange *exchange)
{
    const struct service *service = exchange->service;
    if (!service->placement || exchange->is_from_peer)
        return false;
    return service->follow_ups ? service->placement->peer_count : exchange->origin & ORIGIN_AWAY;
}

static int send_within(size_t limit, struct trunk *trunk, struct exchange *exchange,
                       struct frame *frame, uint64_t now)
{
    frame->fields.time = exchange->deadline - sure_min(now, exchange->deadline);
    struct lane *lane = lane_with_room(trunk, exchange->service->domain, limit);
    int error = lane ? send_message(trunk, lane, exchange, frame) : -EAGAIN;
    if (!error)
        watch_deadline(trunk, exchange->deadline, now);
    return error;
}

int calling_request(struct trunk *trunk, struct exchange *exchange, uint64_t now)
{
    const struct placement *placement = exchange->service->placement;
    struct frame frame = {.header.kind = FRAME_REQUEST, .name = placement->name};
    frame.fields.flow = number_of(exchange->flow);
    frame.fields.name_size = placement->name_size;
    frame.fields.version = placement->version;
    return send_within(MAX_UNWRITTEN, trunk, exchange, &frame, now);
}

static int send_follow_up(struct exchange *exchange, uint64_t now)
{
    const struct far_origin *origin =
        placement_find_origin(exchange->service->placement, exchange->origin);
    struct trunk *trunk = origin ? peer_trunk(origin->peer) : NULL;
    if (!trunk || trunk->transport.greeting.life != origin->life)
        return -ECONNRESET;
    struct frame frame = {.header.kind = FRAME_FOLLOW_UP};
    frame.fields.service = origin->service;
    frame.fields.origin = origin->origin;
    return send_within(MAX_UNWRITTEN_FOLLOW_UPS, trunk, exchange, &frame, now);
}

int peer_start(struct exchange *exchange, uint64_t now)
{
    if (!exchange->service->follow_ups)
        return send_follow_up(exchange, now);
    struct placement *placement = exchange->service->placement;
    const struct sure_flow *flow = exchange->flow;
    return calling_request(flow && flow->under_way ? follow(placement, flow) : choose(placement),
                           exchange, now);
}
