/* Calls from this function: passes them through the sidecar to the core's caller, and back. */
#include "runtime/runtime.h"

static struct sure_call slots[SURE_MAX_CALLS];
static struct sure_target targets[SURE_MAX_TARGETS];
static struct sure_outbound outbounds[CONFIG_SURE_MAX_LINKS]; /* unused ones have no target */
static struct sure_caller caller;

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

int calls_submit(struct sure_op *op)
{
    const struct request *parent = callee_request(op->request);
    struct sure_message message = op_message(op);
    message.hops = parent->hops + 1;
    message.origin = op->kind == SURE_OP_FOLLOW_UP ? op->origin : 0;

    struct sidecar_passage passage = {SIDECAR_CALL_OUT, op->target, &message};
    int verdict = sidecar_check(&runtime.sidecar, &passage);
    if (verdict == -EACCES)
        report_denial(op->target);
    if (!verdict) {
        uint64_t allowed = runtime.now + runtime.policy.targets[op->target].timeout;
        op->deadline = sure_min(op->deadline, sure_min(parent->deadline, allowed));
        message.deadline = clock_to_node(op->deadline);
        verdict = runtime.now >= op->deadline ? -ETIMEDOUT : 0;
    }
    if (!verdict) {
        struct sure_call *call;
        verdict = caller_send(&caller, &targets[op->target], &message, op->cookie, &call);
        if (verdict == -EAGAIN)
            return SURE_OP_PENDING;
    }
    if (!verdict)
        buffer_revoke(message.buffer);
    sidecar_observe(&runtime.sidecar, &passage, verdict);
    return verdict;
}

void calls_collect(struct event_queue *events)
{
    struct sure_outcome outcome;
    while (events->room >= SURE_MAX_EVENT &&
           caller_next(&caller, clock_to_node(runtime.now), &outcome)) {
        struct sure_message *reply = &outcome.reply;
        clock_catch_up(reply);
        if (reply->status != -ERESTART) {
            if (!buffer_fits_quota(reply->buffer)) {
                pool_release(&runtime.port.pool, reply->buffer);
                *reply = (struct sure_message){.status = -ENOMEM};
            }
            struct sidecar_passage passage = {SIDECAR_OUTCOME_IN, 0, reply};
            sidecar_observe(&runtime.sidecar, &passage, reply->status < 0 ? reply->status : 0);
        }
        struct sure_event event = {
            .kind = SURE_EVENT_OUTCOME, .cookie = outcome.cookie, .origin = reply->origin};
        event_add(events, event, reply);
    }
}

uint64_t calls_next_deadline(void)
{
    return caller.next_deadline == SURE_NEVER ? SURE_NEVER : clock_from_node(caller.next_deadline);
}
