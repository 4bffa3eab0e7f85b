#include "core/caller.h"

void caller_init(struct sure_caller *caller)
{
    caller->next_deadline = SURE_NEVER;
    TAILQ_INIT(&caller->awaited);
}

static void await(struct sure_caller *caller, struct sure_outbound *outbound)
{
    if (!outbound->awaited)
        TAILQ_INSERT_TAIL(&caller->awaited, outbound, entry);
    outbound->awaited = true;
}

static void stop_awaiting(struct sure_caller *caller, struct sure_outbound *outbound)
{
    TAILQ_REMOVE(&caller->awaited, outbound, entry);
    outbound->awaited = false;
}

int caller_send(struct sure_caller *caller, struct sure_target *target,
                struct sure_message *request, uint64_t cookie, struct sure_call **call)
{
    struct sure_outbound *outbound;
    int error = balance_choose(caller, target, request, &outbound);
    return error ? error : caller_send_on(caller, outbound, request, cookie, call);
}

int caller_send_on(struct sure_caller *caller, struct sure_outbound *outbound,
                   struct sure_message *request, uint64_t cookie, struct sure_call **call)
{
    if (!caller->free && caller->used == caller->capacity)
        return -EBUSY;

    struct sure_call *slot = caller->free ? caller->free : &caller->calls[caller->used];
    request->call = ++caller->serial * CALLER_MAX_CALLS + (slot - caller->calls);
    if (outbound->broken || !link_send(&outbound->link, request))
        return -EAGAIN;

    if (caller->free)
        caller->free = slot->next;
    else
        caller->used++;
    *slot = (struct sure_call){
        .id = request->call,
        .deadline = request->deadline,
        .cookie = cookie,
        .outbound = outbound,
        .ring_end = outbound->link.out.position,
        .flow = request->flow,
    };
    TAILQ_INSERT_TAIL(&outbound->calls, slot, of_link);
    if (slot->flow)
        *slot->flow = (struct sure_flow){outbound->origin, slot->flow->under_way + 1, 0};
    if (request->buffer.count) {
        slot->buffer = (struct pool_span){request->buffer.first, pool_steps(request->body_size)};
        slot->buffer_size = request->body_size;
    }
    caller->next_deadline = sure_min(caller->next_deadline, request->deadline);
    outbound->unanswered++;
    await(caller, outbound);
    *call = slot;
    return 0;
}

static void free_slot(struct sure_caller *caller, struct sure_call *call)
{
    if (call->flow)
        call->flow->under_way--;
    call->id = 0;
    call->next = caller->free;
    caller->free = call;
}

static void end_call(struct sure_caller *caller, struct sure_call *call, int error)
{
    TAILQ_REMOVE(&call->outbound->calls, call, of_link);
    if (error != -ERESTART)
        call->buffer.count = call->buffer_size = 0;
    call->id = 0;
    call->error = error;
    call->next = caller->ended;
    caller->ended = call;
}

static bool next_ended(struct sure_caller *caller, struct sure_outcome *outcome)
{
    struct sure_call *call = caller->ended;
    if (!call)
        return false;
    caller->ended = call->next;
    *outcome = (struct sure_outcome){
        call->cookie,
        {.status = call->error, .buffer = call->buffer, .body_size = call->buffer_size}};
    free_slot(caller, call);
    return true;
}

static void expire_calls(struct sure_caller *caller, uint64_t now)
{
    caller->next_deadline = SURE_NEVER;
    for (struct sure_call *call = caller->calls; call < caller->calls + caller->used; call++) {
        if (call->id && call->deadline <= now)
            end_call(caller, call, -ETIMEDOUT);
        else if (call->id)
            caller->next_deadline = sure_min(caller->next_deadline, call->deadline);
    }
}

/* Ends the calls on a link whose callee has died, once its last replies have been read. */
static void close_outbound(struct sure_caller *caller, struct sure_outbound *outbound)
{
    struct sure_link *link = &outbound->link;
    uint64_t consumed = ring_consumed(&link->out);
    for (struct sure_call *call; (call = TAILQ_FIRST(&outbound->calls));) {
        bool unseen = !outbound->broken && call->ring_end > consumed &&
                      link_withdraw(link, call->buffer, call->ring_end);
        end_call(caller, call, unseen ? -ERESTART : -ECONNRESET);
    }
    outbound->unanswered = 0;
    link_close(link);
    if (caller->tell_agent(caller, SURE_CONTROL_CLOSED,
                           &(struct sure_control){.cell = link->cell})) {
        stop_awaiting(caller, outbound);
        caller->dispose(outbound);
    }
}

/* An error brings nothing with it, so nobody has anything to free. */
static bool is_reply(const struct sure_message *reply)
{
    if (reply->status < 0)
        return reply->status != -ERESTART && !reply->head_size && !reply->body_size;
    return reply->status >= 200 && reply->status <= 599;
}

static bool next_reply(struct sure_caller *caller, struct sure_outbound *outbound,
                       struct sure_outcome *outcome)
{
    struct sure_link *link = &outbound->link;
    struct sure_message *reply = &outcome->reply;
    while (outbound->unanswered && !outbound->broken) {
        int found = link_peek(link, reply);
        outbound->broken = found < 0 || (found && !is_reply(reply));
        if (!found || outbound->broken)
            break;
        outbound->unanswered--;

        uint32_t index = reply->call % CALLER_MAX_CALLS;
        struct sure_call *call = index < caller->used ? &caller->calls[index] : NULL;
        if (!call || !call->id || call->id != reply->call || call->outbound != outbound) {
            link_discard(link, reply);
            continue;
        }
        if (!link_take(link, reply))
            *reply = (struct sure_message){.status = -ECONNRESET};
        link_consume(link);
        reply->origin |= outbound->origin;
        outcome->cookie = call->cookie;
        TAILQ_REMOVE(&outbound->calls, call, of_link);
        free_slot(caller, call);
        return true;
    }
    return false;
}

bool caller_next(struct sure_caller *caller, uint64_t now, struct sure_outcome *outcome)
{
    struct sure_outbound *next;
    for (struct sure_outbound *outbound = TAILQ_FIRST(&caller->awaited); outbound;
         outbound = next) {
        next = TAILQ_NEXT(outbound, entry);
        if (next_reply(caller, outbound, outcome))
            return true;
        if (outbound->down)
            close_outbound(caller, outbound);
        else if (outbound->broken && !outbound->reported)
            outbound->reported = caller->tell_agent(
                caller, SURE_CONTROL_BROKEN, &(struct sure_control){.cell = outbound->link.cell});
        else if (!outbound->unanswered)
            stop_awaiting(caller, outbound);
    }
    if (now >= caller->next_deadline)
        expire_calls(caller, now);
    return next_ended(caller, outcome);
}

bool caller_is_busy(const struct sure_caller *caller)
{
    return !TAILQ_EMPTY(&caller->awaited) || caller->ended;
}

static struct sure_outbound *outbound_in(const struct sure_target *target, uint32_t cell)
{
    struct sure_outbound *outbound;
    SLIST_FOREACH (outbound, &target->outbounds, sibling)
        if (outbound->link.cell == cell)
            break;
    return outbound;
}

void caller_link_up(struct sure_caller *caller, struct sure_outbound *outbound,
                    struct sure_target *target, const struct sure_control *up)
{
    const struct sure_outbound *parent = up->parent ? outbound_in(target, up->parent) : NULL;
    caller->last_origin = caller->last_origin % INT32_MAX + 1; /* the top bit means another node */
    *outbound = (struct sure_outbound){
        .target = target,
        .origin = parent ? parent->origin : caller->last_origin,
        .for_follow_ups = up->parent,
    };
    TAILQ_INIT(&outbound->calls);
    link_open(&outbound->link, caller->port, up, LINK_CALLER);
    if (!up->parent)
        target->asking = (struct sure_asking){0};

    struct sure_outbound **end = &SLIST_FIRST(&target->outbounds);
    while (*end)
        end = &SLIST_NEXT(*end, sibling);
    *end = outbound;
}

static void hear_refusal(struct sure_target *target, const struct sure_control *refusal)
{
    struct sure_outbound *parent = refusal->parent ? outbound_in(target, refusal->parent) : NULL;
    if (refusal->parent && !parent)
        return;
    struct sure_asking *asking = parent ? &parent->asking : &target->asking;
    asking->refusal = refusal->error;
    asking->not_before = refusal->until;
    asking->is_open &= refusal->error != 0;
}

void caller_hear(struct sure_caller *caller, struct sure_target *target,
                 enum sure_control_kind kind, const struct sure_control *control)
{
    if (kind == SURE_CONTROL_REFUSED) {
        hear_refusal(target, control);
        return;
    }
    struct sure_outbound *outbound = outbound_in(target, control->cell);
    if (!outbound)
        return;
    outbound->draining = true;
    if (kind == SURE_CONTROL_LINK_DOWN) {
        outbound->down = true;
        SLIST_REMOVE(&target->outbounds, outbound, sure_outbound, sibling);
        await(caller, outbound);
    }
}
