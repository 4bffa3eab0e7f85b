/* The end of a link that serves: each request becomes an exchange here, and gets one reply. */
#include "core/trace.h"
#include "peer/placement.h"
#include "peer/roles.h"
#include "plane/builtin.h"

#include <stdlib.h>
#include <string.h>

/* A gateway that is younger may not have heard every name from its agent yet. */
#define YOUTH SURE_SECOND

struct visit {
    struct errand errand; /* first */
    struct exchange exchange;
    bool is_started, is_answered;
    _Alignas(struct sure_trace) char copies[]; /* of the trace, if any, and the head */
};

static uint64_t started_at;

void serving_start(void)
{
    started_at = node_clock();
}

static void send_error(struct trunk *trunk, struct lane *lane, uint64_t call, int error)
{
    trunk_send(trunk, lane,
               &(struct frame){.header = {.kind = FRAME_REPLY, .call = call},
                               .fields.status = (int16_t)error});
}

static void destroy(struct errand *errand)
{
    struct visit *visit = (struct visit *)errand;
    if (visit->is_started && visit->exchange.service)
        exchange_abandon(&visit->exchange);
    else if (visit->is_started)
        question_abandon(visit->exchange.job);
    body_free(&visit->exchange.body);
    errand_remove(errand);
    free(visit);
}

static void fail(struct visit *visit, int error)
{
    struct errand *errand = &visit->errand;
    if (!visit->is_answered)
        send_error(errand->trunk, errand->lane, errand->id, error);
    destroy(errand);
}

/* Replies cannot wait where they are, so past every share they are lost. */
static bool has_room_for(const struct errand *errand, const struct frame *reply)
{
    size_t others = lane_holdings(errand->lane)->steps - errand->charged.steps;
    return lane_is_within(errand->lane, REPLIES_SHARE) &&
           (!frame_is_large(reply) || 2 * others < REPLIES_SHARE * QUOTA_STEPS);
}

static void on_reply(struct exchange *exchange, struct reply *reply)
{
    struct visit *visit = (struct visit *)((char *)exchange - offsetof(struct visit, exchange));
    struct errand *errand = &visit->errand;
    struct service *service = exchange->service;
    struct frame frame = {
        .header = {.kind = FRAME_REPLY, .call = errand->id},
        .fields = {.time = reply->retry_after,
                   .service = service ? service->target->number : 0,
                   .origin = reply->origin,
                   .body_size = reply->size,
                   .status = (int16_t)reply->status,
                   .head_size = reply->head_size},
        .head = reply->head,
        .body = reply->data,
    };
    visit->is_started = false;
    if (!has_room_for(errand, &frame) || !frame_is_valid(&frame)) {
        if (service)
            exchange_bury(service, reply);
        fail(visit, frame_is_valid(&frame) ? -EBUSY : -ECONNRESET);
        return;
    }
    trunk_send(errand->trunk, errand->lane, &frame);
    if (!frame_is_large(&frame)) {
        destroy(errand);
        return;
    }
    visit->is_answered = true;
    errand_charge(errand, (struct holdings){errand->charged.bytes, pool_steps(reply->size)});
    sending_offer(errand, &reply->pages);
}

static void start(struct visit *visit, uint64_t now)
{
    int error = 0;
    if (visit->exchange.service)
        exchange_continue(&visit->exchange, now);
    else
        error = question_pass_on(&visit->exchange);
    visit->is_started = !error;
    if (error)
        fail(visit, error);
}

static void on_arrived(struct errand *errand, int error)
{
    struct visit *visit = (struct visit *)errand;
    if (error) {
        fail(visit, error);
        return;
    }
    visit->exchange.body = errand->arriving;
    errand->arriving = (struct body){0};
    start(visit, node_clock());
}

/* Returns 0 or -errno. A question is for no service. */
static int find_service(const struct frame *frame, struct service **found)
{
    const struct frame_fields *fields = &frame->fields;
    struct service *service;
    if (frame->header.kind == FRAME_QUESTION)
        return fields->body_size > QUESTION_MAX_SIZE ? -EMSGSIZE : 0;
    if (frame->header.kind == FRAME_FOLLOW_UP) {
        service = service_numbered(fields->service);
        if (!service || !service->placement || service->builtin)
            return -ECONNRESET;
        service = service->follow_ups;
    } else if (!(service = placement_find(frame->name, fields->name_size, fields->version))) {
        if (node_clock() - started_at >= YOUTH)
            return -ENOENT;
        return fields->flow ? -EBUSY : -ERESTART; /* an event that went again could be overtaken */
    }
    *found = service;
    /* A store that is not at home here would take writes that nobody could read back. */
    if (service->builtin == &builtin_store && service->placement->peer_count)
        return -EBUSY;
    return fields->body_size > service->max_body ? -EMSGSIZE : 0;
}

/* Returns 0 or -errno. */
static int admit(struct trunk *trunk, struct lane *lane, struct service *service,
                 const struct frame *frame)
{
    const struct frame_fields *fields = &frame->fields;
    enum share share = frame->header.kind == FRAME_FOLLOW_UP ? FOLLOW_UPS_SHARE : REQUESTS_SHARE;
    size_t trace_room = fields->trace_size ? sizeof(struct sure_trace) : 0;
    size_t size = sizeof(struct visit) + trace_room + fields->head_size;
    size_t small = frame_is_large(frame) ? 0 : fields->body_size;
    struct visit *visit = lane_is_within(lane, share) ? malloc(size) : NULL;
    char *body = visit && small ? malloc(small) : NULL;
    if (!visit || (small && !body)) {
        free(visit);
        return -EBUSY;
    }

    uint64_t now = node_clock();
    visit->is_started = visit->is_answered = false;
    visit->exchange = (struct exchange){
        .service = service,
        .head = memcpy(visit->copies + trace_room, frame->head, fields->head_size),
        .head_size = fields->head_size,
        .body = {body ? memcpy(body, frame->body, small) : NULL, small, small, NULL},
        .origin = fields->origin,
        .trace = trace_room ? (struct sure_trace *)visit->copies : NULL,
        .trace_size = fields->trace_size,
        .done = on_reply,
        .deadline = now + sure_min(fields->time, SURE_MAX_TIMEOUT),
        .hops = fields->hops,
        .is_from_peer = true,
    };
    if (fields->flow && frame->header.kind == FRAME_REQUEST)
        visit->exchange.flow = &service->placement->flows[fields->flow % PLACEMENT_FLOWS];
    if (trace_room)
        trace_load(visit->exchange.trace, &(struct sure_message){.trace = (void *)frame->trace,
                                                                 .trace_size = fields->trace_size});
    errand_add(&visit->errand, trunk, lane, frame->header.call);
    errand_charge(&visit->errand, (struct holdings){size + small, 0});
    if (frame_is_large(frame))
        receiving_expect(&visit->errand, fields->body_size, share);
    else
        start(visit, now);
    return 0;
}

static bool on_frame(struct trunk *trunk, struct errand *errand, const struct frame *frame)
{
    if (frame->header.kind == FRAME_CANCEL) {
        if (errand)
            fail((struct visit *)errand, -ECANCELED);
        return true;
    }
    if (errand || frame->header.kind == FRAME_REPLY)
        return false;

    struct service *service = NULL;
    int error = find_service(frame, &service);
    struct lane *lane = service ? trunk_lane(trunk, service->domain) : &trunk->own_lane;
    if (!error)
        error = lane ? admit(trunk, lane, service, frame) : -EBUSY;
    if (error)
        send_error(trunk, lane ? lane : &trunk->own_lane, frame->header.call, error);
    return true;
}

const struct trunk_role serving_role = {
    .hear = on_frame, .arrived = on_arrived, .sent = destroy, .lost = destroy};
