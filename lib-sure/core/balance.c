/*
 * Which instance gets a request: the one expected to finish it first, at (queue + 1) / capacity.
 * A request cannot leave the ring that it is in, so while even that one is crowded it is held back
 * until the agent has brought another or said that there will be none.
 */
#include "core/caller.h"

/* Below this cost, other callers' requests are not worth the cache line that shows them. */
#define CHEAP (100 * SURE_US)
/* Whatever a seat holds, their product fits. */
#define MAX_COST (1UL << 42)
#define MAX_QUEUE (1UL << 20)

#define READ(word) atomic_load_explicit(&(word), memory_order_relaxed)

struct prospect {
    struct sure_outbound *outbound;
    uint64_t queue, finish;
};

static struct prospect prospect_of(struct sure_outbound *outbound, bool is_alone)
{
    const struct sure_seat *seat = outbound->link.far_seat;
    uint64_t cost = sure_min(READ(seat->advice.cost), MAX_COST);
    uint64_t open = is_alone && cost && cost < CHEAP ? 0 : READ(seat->load.open);
    uint64_t queue = sure_min(open > outbound->unanswered ? open : outbound->unanswered, MAX_QUEUE);
    return (struct prospect){outbound, queue, (queue + 1) * (cost + !cost)};
}

/* The oldest idle one will do, which leaves the newest with nothing to drain. */
static struct prospect best_of(const struct sure_target *target)
{
    struct prospect best = {0};
    struct sure_outbound *outbound;
    SLIST_FOREACH (outbound, &target->outbounds, sibling) {
        if (outbound->for_follow_ups || outbound->draining)
            continue;
        struct prospect next =
            prospect_of(outbound, !best.outbound && !SLIST_NEXT(outbound, sibling));
        if (!best.outbound || next.finish < best.finish)
            best = next;
        if (!best.queue)
            break;
    }
    return best;
}

/* Returns -EAGAIN while the question is open; else the last answer, while that holds. */
static int ask(struct sure_caller *caller, struct sure_asking *asking, struct sure_control question,
               uint64_t now)
{
    if (asking->refusal && asking->is_open) {
        /* Whoever was waiting learns of a refusal, however late it looks. */
        asking->is_open = false;
        return asking->refusal;
    }
    if (now < asking->not_before)
        return asking->refusal;
    asking->refusal = 0;
    if (!asking->is_open)
        asking->is_open = caller->tell_agent(caller, SURE_CONTROL_CONNECT, &question);
    return -EAGAIN;
}

static int choose_for_follow_up(struct sure_caller *caller, struct sure_target *target,
                                const struct sure_message *request, struct sure_outbound **chosen)
{
    struct sure_outbound *parent = NULL;
    SLIST_FOREACH (*chosen, &target->outbounds, sibling) {
        if ((*chosen)->origin != (uint32_t)request->origin)
            continue;
        if ((*chosen)->for_follow_ups)
            return 0;
        parent = *chosen;
    }
    if (!parent)
        return -ECONNRESET;
    struct sure_control question = {.target = target->number, .parent = parent->link.cell};
    int answer = ask(caller, &parent->asking, question, request->sent);
    return answer ? answer : -EAGAIN;
}

int balance_choose(struct sure_caller *caller, struct sure_target *target,
                   const struct sure_message *request, struct sure_outbound **chosen)
{
    if (request->origin)
        return choose_for_follow_up(caller, target, request, chosen);
    if (request->flow && request->flow->under_way) {
        SLIST_FOREACH (*chosen, &target->outbounds, sibling)
            if ((*chosen)->origin == request->flow->origin && !(*chosen)->for_follow_ups)
                break;
        return *chosen && !(*chosen)->draining ? 0 : -EAGAIN;
    }

    struct prospect best = best_of(target);
    const struct sure_advice *advice = best.outbound ? &best.outbound->link.far_seat->advice : NULL;
    uint32_t crowded_at = advice ? READ(advice->crowded_at) : 0;
    *chosen = best.outbound;
    if (advice && (!crowded_at || best.queue < crowded_at))
        return 0;

    if (!advice && !target->asking.refusal)
        target->asking.not_before = 0;
    struct sure_control question = {.target = target->number};
    int answer = ask(caller, &target->asking, question, request->sent);
    if (!advice || answer == -EAGAIN)
        return answer;
    uint32_t refuse_from = READ(advice->refuse_from);
    bool is_hopeless =
        refuse_from && best.queue >= refuse_from && request->sent + best.finish > request->deadline;
    return is_hopeless ? -EBUSY : 0;
}
