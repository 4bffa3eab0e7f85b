/* Calls from this function: passes them through the sidecar to the core's caller, and back. */
#include "runtime/runtime.h"

#define FEWEST_TO_SPLIT 32

static struct sure_call slots[SURE_MAX_CALLS];
/* By slot. A slot's own cookie is its number. */
static struct note {
    uint64_t cookie, began;
    uint32_t target;
    bool is_follow_up;
} notes[SURE_MAX_CALLS];
static struct sure_target targets[SURE_MAX_TARGETS];
static struct sure_outbound outbounds[CONFIG_SURE_MAX_LINKS]; /* unused ones have no target */
static struct sure_caller caller;
static uint32_t under_way;
/* An instance is one publisher. While one of its events waits, in this pass so do the later ones.
 */
static struct stream_of_events {
    struct sure_flow flow;
    uint64_t held_until;
} events_to[SURE_MAX_TARGETS];

static bool tell_agent(struct sure_caller *from, enum sure_control_kind kind,
                       const struct sure_control *control)
{
    (void)from;
    return agent_tell(kind, control, sizeof *control);
}

static void dispose(struct sure_outbound *outbound)
{
    outbound->target = NULL;
}

void calls_start(void)
{
    caller = (struct sure_caller){
        .port = &runtime.port,
        .calls = slots,
        .capacity = sizeof slots / sizeof slots[0],
        .tell_agent = tell_agent,
        .dispose = dispose,
    };
    caller_init(&caller);
    for (uint32_t i = 0; i < runtime.policy.target_count; i++)
        targets[i].number = i;
}

void calls_link_up(const struct sure_control *up)
{
    struct sure_outbound *outbound = outbounds;
    while (outbound->target)
        if (++outbound == outbounds + CONFIG_SURE_MAX_LINKS)
            runtime_die("the agent gave it too many links");
    caller_link_up(&caller, outbound, &targets[up->target], up);
}

void calls_hear(enum sure_control_kind kind, const struct sure_control *control)
{
    caller_hear(&caller, &targets[control->target], kind, control);
}

static void report_denial(uint32_t target)
{
    static bool reported[SURE_MAX_TARGETS];
    if (!reported[target])
        reported[target] =
            tell_agent(&caller, SURE_CONTROL_DENIED, &(struct sure_control){.target = target});
}

/* Returns SURE_OP_PENDING, 0 or -errno. */
static int send_call(const struct sure_op *op, struct sure_message *message,
                     struct sidecar_passage *passage)
{
    struct sure_outbound *outbound;
    struct sure_call *call;
    int error = balance_choose(&caller, &targets[op->target], message, &outbound);
    if (error)
        return error == -EAGAIN ? SURE_OP_PENDING : error;
    if (outbound->broken || !link_has_room(&outbound->link, message))
        return SURE_OP_PENDING;
    if ((error = sidecar_admit(&runtime.sidecar, passage)))
        return error;
    if ((error = caller_send_on(&caller, outbound, message, 0, &call)))
        return error == -EAGAIN ? SURE_OP_PENDING : error;

    call->cookie = passage->call = call - slots;
    notes[passage->call] =
        (struct note){op->cookie, passage->began, op->target, passage->is_follow_up};
    buffer_revoke(message->buffer);
    under_way++;
    return 0;
}

static int send_event(const struct sure_op *op, struct sure_message *message,
                      struct sidecar_passage *passage)
{
    struct stream_of_events *events = &events_to[op->target];
    message->flow = &events->flow;
    int result = runtime.port.flushes < events->held_until ? SURE_OP_PENDING
                                                           : send_call(op, message, passage);
    if (result == SURE_OP_PENDING)
        events->held_until = runtime.port.flushes + 1;
    return result;
}

/* A call that has to wait keeps its start in `origin`, where the function may change it. */
static uint64_t start_of(struct sure_op *op, const struct request *parent)
{
    if (op->kind != SURE_OP_CALL)
        return runtime.now;
    if (op->origin < parent->taken || op->origin > runtime.now)
        op->origin = runtime.now;
    return op->origin;
}

static int await_policy(struct sure_op *op, const struct request *parent)
{
    op->deadline = sure_min(op->deadline, parent->deadline);
    return runtime.now >= op->deadline ? -ETIMEDOUT : SURE_OP_PENDING;
}

int calls_submit(struct sure_op *op)
{
    const struct request *parent = callee_request(op->request);
    struct sure_message message = op_message(op);
    message.hops = sure_min(parent->hops + 1, UINT16_MAX);
    message.origin = op->kind == SURE_OP_FOLLOW_UP ? op->origin : 0;
    if (parent->trace && !message.origin)
        tracing_continue(parent->trace, &message);

    struct sidecar_passage passage = {
        .point = SIDECAR_CALL_OUT,
        .is_follow_up = message.origin,
        .topic = message.origin ? NULL : topics_of(&message),
        .message = &message,
        .now = message.sent,
        .target = op->target,
        .began = clock_to_node(start_of(op, parent)),
    };
    int verdict = runtime.awaits_policy ? await_policy(op, parent)
                                        : sidecar_check(&runtime.sidecar, &passage);
    if (verdict == -EACCES)
        report_denial(op->target);
    if (!verdict) {
        uint64_t allowed = runtime.now + runtime.policy.targets[op->target].timeout;
        op->deadline = sure_min(op->deadline, sure_min(parent->deadline, allowed));
        message.deadline = clock_to_node(op->deadline);
        verdict = runtime.now >= op->deadline
                      ? -ETIMEDOUT
                      : (passage.topic ? send_event : send_call)(op, &message, &passage);
    }
    if (verdict != SURE_OP_PENDING)
        sidecar_observe(&runtime.sidecar, &passage, verdict);
    return verdict;
}

/* Stages a reply, or puts the reason why the function cannot have it in its place. */
static void admit_reply(struct sure_message *reply, const struct sidecar_passage *passage,
                        const struct event_queue *events)
{
    reply->trace_size = 0;
    event_stage(events, reply);
    bool fits = buffer_fits_quota(reply->buffer) && !buffer_would_be_hoarded(reply->buffer);
    int verdict = fits ? sidecar_admit(&runtime.sidecar, passage) : -ENOMEM;
    if (verdict) {
        event_withdraw(events, reply);
        *reply = (struct sure_message){.status = verdict};
    }
}

/*
 * Calls that all travel as one batch keep caller and callee waiting for each other in turn. With a
 * core for each, two halves keep both at work; without, they would only double the crossings.
 */
static uint32_t outcomes_per_batch(void)
{
    return under_way >= FEWEST_TO_SPLIT && idle_has_core() ? (under_way + 1) / 2 : UINT32_MAX;
}

void calls_collect(struct event_queue *events)
{
    struct sure_outcome outcome;
    for (uint32_t left = outcomes_per_batch();
         left && events->room >= SURE_MAX_EVENT &&
         caller_next(&caller, clock_to_node(runtime.now), &outcome);
         left--) {
        under_way--;
        struct sure_message *reply = &outcome.reply;
        const struct note *note = &notes[outcome.cookie];
        clock_catch_up(reply);
        struct sidecar_passage passage = {
            .point = SIDECAR_OUTCOME_IN,
            .is_follow_up = note->is_follow_up,
            .message = reply,
            .now = clock_to_node(runtime.now),
            .target = note->target,
            .call = outcome.cookie,
            .began = note->began,
        };
        if (reply->status > 0)
            admit_reply(reply, &passage, events);
        sidecar_observe(&runtime.sidecar, &passage, reply->status < 0 ? reply->status : 0);
        struct sure_event *event = event_add(events, reply);
        event->kind = SURE_EVENT_OUTCOME;
        event->cookie = note->cookie;
        event->origin = reply->origin;
    }
}

uint64_t calls_next_deadline(void)
{
    return caller.next_deadline == SURE_NEVER ? SURE_NEVER : clock_from_node(caller.next_deadline);
}
