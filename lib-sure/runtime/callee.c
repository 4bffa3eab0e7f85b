/* Requests to this function: takes them from their rings as limits allow, and sends the replies. */
#include "runtime/runtime.h"

#include "abi/stream.h"
#include "abi/topic.h"

struct inbound {
    struct sure_link link;
    uint64_t refused_call;
    bool for_follow_ups;
    uint32_t owed; /* answers to requests whose deadlines passed while the ring was full */
    int refusal;   /* of `refused_call`, while that has no room in the ring */
    enum { UNUSED, OPEN, CLOSED } state;
};

static struct inbound inbounds[CONFIG_SURE_MAX_LINKS];
static uint32_t inbounds_used, closed_count;
static uint32_t first_to_serve[2]; /* by for_follow_ups */
static uint64_t last_follow_up;    /* when one was last taken or answered */

static struct request requests[SURE_MAX_REQUESTS];
static uint32_t requests_used, open_count[2]; /* by is_follow_up */
TAILQ_HEAD(request_list, request);
static struct request_list watched = TAILQ_HEAD_INITIALIZER(watched); /* oldest first */
static struct request_list spare_requests = TAILQ_HEAD_INITIALIZER(spare_requests);

void callee_link_up(const struct sure_control *up)
{
    uint32_t i = 0;
    while (i < inbounds_used && inbounds[i].state != UNUSED)
        i++;
    if (i == CONFIG_SURE_MAX_LINKS)
        runtime_die("the agent gave it too many links");
    inbounds_used += i == inbounds_used;
    link_open(&inbounds[i].link, &runtime.port, up, LINK_CALLEE);
    inbounds[i].state = OPEN;
    inbounds[i].for_follow_ups = up->parent;
    inbounds[i].owed = 0;
    inbounds[i].refusal = 0;
}

void callee_link_down(uint32_t cell)
{
    for (struct inbound *inbound = inbounds; inbound < inbounds + inbounds_used; inbound++) {
        if (inbound->state != OPEN || inbound->link.cell != cell)
            continue;
        for (struct request *request = requests; request < requests + requests_used; request++)
            if (request->inbound == inbound)
                request->inbound = NULL;
        link_close(&inbound->link);
        inbound->state = CLOSED;
        closed_count++;
    }
}

void callee_tidy(void)
{
    for (uint32_t i = 0; closed_count && i < inbounds_used; i++) {
        struct sure_control closed = {.cell = inbounds[i].link.cell};
        if (inbounds[i].state == CLOSED &&
            agent_tell(SURE_CONTROL_CLOSED, &closed, sizeof closed)) {
            inbounds[i].state = UNUSED;
            closed_count--;
        }
    }
}

static bool send_error(struct inbound *inbound, uint64_t call, int error)
{
    struct sure_message reply = {.call = call, .status = error, .sent = clock_to_node(runtime.now)};
    return link_send(&inbound->link, &reply);
}

static uint32_t open_request(struct inbound *inbound, const struct sure_message *message,
                             struct kept_trace *trace)
{
    struct request *request = TAILQ_FIRST(&spare_requests);
    if (request)
        TAILQ_REMOVE(&spare_requests, request, entry);
    else
        request = &requests[requests_used++];
    *request = (struct request){
        .inbound = inbound,
        .trace = trace,
        .call = message->call,
        .deadline = message->deadline,
        .taken = runtime.now,
        .began = runtime.now,
        .hops = message->hops,
        .open = true,
        .is_follow_up = inbound->for_follow_ups,
        .is_watched = !inbound->for_follow_ups,
    };
    if (request->is_watched)
        TAILQ_INSERT_TAIL(&watched, request, entry);
    else
        last_follow_up = runtime.now;
    open_count[request->is_follow_up]++;
    if (!request->is_follow_up)
        SEAT_ADD(load.open, 1);
    return request - requests;
}

static void pay_debts(struct inbound *inbound)
{
    if (inbound->refusal && send_error(inbound, inbound->refused_call, inbound->refusal))
        inbound->refusal = 0;
    /* The caller has given those calls up by itself, and only counts its answers. */
    while (inbound->owed && send_error(inbound, 0, -ETIMEDOUT))
        inbound->owed--;
}

static struct sidecar_passage passage_of(enum sidecar_point point, bool is_follow_up,
                                         const struct sure_message *message)
{
    return (struct sidecar_passage){.point = point,
                                    .is_follow_up = is_follow_up,
                                    .message = message,
                                    .now = clock_to_node(runtime.now)};
}

static enum sure_request_kind kind_of(const struct sure_message *request)
{
    if (topic_heads(request->head, request->head_size))
        return SURE_REQUEST_EVENT;
    bool is_connection = head_starts_with(request->head, request->head_size, HEAD_PORT);
    return is_connection ? SURE_REQUEST_CONNECTION : SURE_REQUEST_PLAIN;
}

/* For a request whose buffer has been taken. Returns the sidecar's verdict. */
static int hand_over(struct inbound *inbound, struct sure_message *message,
                     const struct sidecar_passage *passage, struct event_queue *events)
{
    if (inbound->for_follow_ups)
        message->trace_size = 0;
    struct kept_trace *trace = message->trace_size ? tracing_keep(message) : NULL;
    message->status = kind_of(message);
    event_stage(events, message);
    int verdict = sidecar_admit(&runtime.sidecar, passage);
    if (verdict) {
        tracing_drop(trace);
        event_withdraw(events, message);
        inbound->refusal = verdict;
        inbound->refused_call = message->call;
        pay_debts(inbound);
        return verdict;
    }
    struct sure_event *event = event_add(events, message);
    event->kind = inbound->for_follow_ups ? SURE_EVENT_FOLLOW_UP : SURE_EVENT_REQUEST;
    event->request = open_request(inbound, message, trace);
    event->deadline = message->deadline;
    return 0;
}

/* Returns false if the link has nothing that can be taken now. */
static bool take_request(struct inbound *inbound, struct event_queue *events)
{
    struct sure_link *link = &inbound->link;
    struct sure_message message;
    int found = link_peek(link, &message);
    if (found < 0)
        runtime_die("a ring of requests to it is corrupt");
    if (!found || !buffer_fits_quota(message.buffer))
        return false;
    clock_catch_up(&message);
    message.deadline = clock_from_node(message.deadline);

    struct sidecar_passage passage =
        passage_of(SIDECAR_REQUEST_IN, inbound->for_follow_ups, &message);
    int verdict =
        runtime.now >= message.deadline ? -ETIMEDOUT : sidecar_check(&runtime.sidecar, &passage);
    if (!verdict && buffer_would_be_hoarded(message.buffer))
        verdict = -EBUSY;
    if (!verdict && !link_take(link, &message))
        verdict = -ECONNRESET;
    if (verdict && !send_error(inbound, message.call, verdict))
        return false;
    if (verdict) {
        link_discard(link, &message);
    } else {
        verdict = hand_over(inbound, &message, &passage, events);
        link_consume(link);
    }
    sidecar_observe(&runtime.sidecar, &passage, verdict);
    return true;
}

static bool can_take_more(const struct inbound *inbound, bool hold_requests)
{
    uint32_t concurrency = runtime.policy.concurrency;
    if (inbound->for_follow_ups)
        return open_count[true] < SURE_FOLLOW_UPS(concurrency);
    return open_count[false] < concurrency && !hold_requests;
}

/* Whoever comes after the last link served goes first next time, so no caller starves. */
static void collect(struct event_queue *events, bool hold_requests, bool follow_ups)
{
    uint32_t index = first_to_serve[follow_ups];
    for (uint32_t left = inbounds_used; left; left--) {
        struct inbound *inbound = &inbounds[index];
        index = index + 1 == inbounds_used ? 0 : index + 1;
        if (inbound->state != OPEN || inbound->for_follow_ups != follow_ups)
            continue;
        pay_debts(inbound);
        while (!inbound->owed && !inbound->refusal && events->room >= SURE_MAX_EVENT &&
               can_take_more(inbound, hold_requests) && take_request(inbound, events))
            first_to_serve[follow_ups] = index;
    }
}

/* A kind that fills the queue goes second next time, so it cannot starve the other. */
void callee_collect(struct event_queue *events, bool hold_requests)
{
    static bool requests_first;
    bool follow_ups = !requests_first;
    collect(events, hold_requests, follow_ups);
    if (events->room < SURE_MAX_EVENT)
        requests_first = follow_ups;
    collect(events, hold_requests, !follow_ups);
}

struct request *callee_request(uint32_t handle)
{
    if (handle >= requests_used || !requests[handle].open)
        runtime_die("it named a request that is not open");
    return &requests[handle];
}

static void restart_timeout(struct request *request)
{
    request->began = runtime.now;
    request->deadline = runtime.now + runtime.policy.targets[runtime.policy.self].timeout;
    TAILQ_REMOVE(&watched, request, entry);
    TAILQ_INSERT_TAIL(&watched, request, entry);
}

/* Only while somebody follows up, or a function could keep a request for ever. */
void callee_renew(struct request *request)
{
    if (request->has_replied && request->is_watched && last_follow_up >= request->began)
        restart_timeout(request);
}

/* Returns false if the ring is full. */
static bool send_reply(struct request *request, const struct sure_op *op)
{
    if (op->status < 200 || op->status > 599)
        runtime_die("it replied with a status outside 200 to 599");
    struct sure_message reply = op_message(op);
    reply.call = request->call;
    reply.status = op->status;

    /* A late reply always becomes a timeout, whichever clock notices first. */
    bool late = runtime.now >= request->deadline;
    int verdict = !request->inbound ? -ECONNRESET : late ? -ETIMEDOUT : 0;
    struct sidecar_passage passage = passage_of(SIDECAR_REPLY_OUT, request->is_follow_up, &reply);
    if (!verdict) {
        struct inbound *inbound = request->inbound;
        if (!link_has_room(&inbound->link, &reply))
            return false;
        verdict = buffer_fits_link(reply.buffer, &inbound->link)
                      ? sidecar_admit(&runtime.sidecar, &passage)
                      : -ENOMEM;
        if (!(verdict ? send_error(inbound, request->call, verdict)
                      : link_send(&inbound->link, &reply)))
            return false; /* its caller has taken the room back */
    } else if (verdict == -ETIMEDOUT && !send_error(request->inbound, request->call, verdict)) {
        request->inbound->owed++;
    }
    buffer_revoke(reply.buffer);
    if (verdict)
        pool_release(&runtime.port.pool, reply.buffer);
    sidecar_observe(&runtime.sidecar, &passage, verdict);
    return true;
}

int callee_reply(struct sure_op *op)
{
    struct request *request = callee_request(op->request);
    bool early = op->kind == SURE_OP_REPLY_EARLY && !request->is_follow_up;
    if (!early && request->is_watched) {
        TAILQ_REMOVE(&watched, request, entry);
        request->is_watched = false;
    }
    op->deadline = request->deadline; /* how long it may wait for room */
    if (request->is_follow_up)
        last_follow_up = runtime.now;
    if (!request->has_replied) {
        if (!send_reply(request, op))
            return SURE_OP_PENDING;
        request->has_replied = true;
        if (request->is_watched)
            restart_timeout(request);
    }
    if (early)
        return 0;
    request->open = false;
    tracing_drop(request->trace);
    open_count[request->is_follow_up]--;
    /* Before the reply is published, so that its caller never finds it still open. */
    if (!request->is_follow_up) {
        SEAT_ADD(load.open, -1);
        SEAT_ADD(load.done, 1);
        SEAT_ADD(load.open_time, runtime.now - request->taken);
    }
    TAILQ_INSERT_HEAD(&spare_requests, request, entry);
    return 0;
}

bool callee_has_served(void)
{
    return requests_used;
}

uint32_t callee_open_count(void)
{
    return open_count[false];
}

bool callee_is_idle(void)
{
    if (!TAILQ_EMPTY(&watched))
        return false;
    /* The watchdog does not see these, and past their deadlines nobody waits for them. */
    for (uint32_t i = 0; i < requests_used; i++)
        if (requests[i].open && runtime.now < requests[i].deadline)
            return false;
    return true;
}

uint64_t callee_busy_since(void)
{
    return TAILQ_EMPTY(&watched) ? 0 : TAILQ_FIRST(&watched)->began;
}

uint32_t callee_count_offers(void)
{
    uint32_t steps = 0;
    for (uint32_t i = 0; i < inbounds_used; i++)
        if (inbounds[i].state == OPEN)
            steps += pool_count_offers(&runtime.port.pool, inbounds[i].link.cell);
    return steps;
}
