/* Who gets a link to which instance. Policy is checked here for each link, whatever a sidecar did.
 */
#include "node/function.h"

#include "contract/orders.h"
#include "host/host.h"

#include <stdlib.h>
#include <string.h>

/* Callers that follow a refusal this closely get the same answer without asking. */
#define REFUSAL_TIME (100 * SURE_MS)
/* A caller is given so many of a function's instances, and one more each time that it asks. */
#define FAN_OUT 16

static void refuse(struct member *caller, struct sure_control question, int error, uint64_t until)
{
    struct sure_control refusal = {
        .target = question.target, .parent = question.parent, .error = error, .until = until};
    caller->tell(caller, SURE_CONTROL_REFUSED, &refusal);
}

void linking_reset(struct member *caller, uint32_t target)
{
    refuse(caller, (struct sure_control){.target = target}, 0, 0);
}

/* What a caller means by a target now, if it may call that. */
static struct function *callee_of(struct member *caller, uint32_t target, int *refusal)
{
    const struct instance *instance = instance_of(caller);
    if (instance) {
        *refusal = policy_lets_publish(instance->function, target)
                       ? 0
                       : policy_for(instance->function, target).refusal;
        return *refusal ? NULL : instance->function->targets[target];
    }
    struct function *function = service_find(target)->function;
    *refusal = function ? 0 : -ENOENT;
    return function;
}

static bool has_link(const struct instance *callee, const struct member *caller, uint32_t target)
{
    const struct cell *link;
    DOMAIN_EACH_LINK (link, &callee->member, LINK_CALLEE)
        if (link->ends[LINK_CALLER] == caller && link->target == target &&
            domain_link_is_open(link))
            return true;
    return false;
}

static int link_instance(struct instance *callee, struct member *caller, uint32_t target)
{
    if (!instance_of(caller) && !gateway_can_ring(&callee->member))
        return -EMFILE;
    return domain_link(caller, &callee->member, target, 0);
}

/* Of those that the caller lacks, the one with the fewest links. */
static struct instance *spare_instance(struct function *function, const struct member *caller,
                                       uint32_t target, enum instance_state state)
{
    struct instance *best = NULL, *instance;
    TAILQ_FOREACH (instance, &function->instances, sibling)
        if (instance->state == state && !instance->is_seed &&
            (!best || instance->member.links < best->member.links) &&
            !has_link(instance, caller, target))
            best = instance;
    return best;
}

/* Returns whether the caller has had its answer. */
static bool link_more(struct function *function, struct member *caller, uint32_t target)
{
    uint32_t had = domain_count_links(caller, target), count = had;
    int error = 0;
    for (struct instance *callee; !error && (count == had || count < FAN_OUT); count += !error) {
        callee = spare_instance(function, caller, target, INSTANCE_RUNNING);
        /* With nothing better, its requests wait in the ring of one that is starting. */
        if (!callee && !count)
            callee = spare_instance(function, caller, target, INSTANCE_STARTING);
        if (!callee)
            break;
        error = link_instance(callee, caller, target);
    }
    if (error && count == had) {
        function_complain(function, error);
        refuse(caller, (struct sure_control){.target = target}, had ? 0 : -EBUSY,
               node_clock() + REFUSAL_TIME);
    }
    return error || count > had;
}

static void add_asker(struct function *function, const struct member *caller, uint32_t target)
{
    struct asker asker = {caller->seat, caller->id, target};
    for (size_t i = 0; i < function->asker_count; i++)
        if (!memcmp(&function->askers[i], &asker, sizeof asker))
            return;
    function->askers = host_grow(function->askers, function->asker_count, sizeof asker);
    function->askers[function->asker_count++] = asker;
}

/* The gateway itself sends to other nodes what should go there. */
static bool needs_gateway(const struct function *function, struct member *caller)
{
    return function->domain != caller->domain || function->program.spec->kind != SERVICE_INSTANCE ||
           (function->is_remote && instance_of(caller));
}

static struct member *still_asking(struct function *function, struct asker asker)
{
    struct member *caller = function->domain->cells[asker.seat].sitter;
    int refusal;
    bool is_waiting =
        caller && caller->id == asker.id && callee_of(caller, asker.target, &refusal) == function;
    return is_waiting && !needs_gateway(function, caller) ? caller : NULL;
}

void linking_move(struct function *function)
{
    struct member *caller;
    LIST_FOREACH (caller, &function->domain->members, entry) {
        const struct instance *instance = instance_of(caller);
        for (uint32_t target = 0;
             instance && target < app_target_count(instance->function->program.app); target++) {
            if (instance->function->targets[target] != function)
                continue;
            struct cell *link;
            DOMAIN_EACH_LINK (link, caller, LINK_CALLER)
                if (link->target == target)
                    domain_drain(link);
            linking_reset(caller, target);
        }
    }
}

void linking_answer(struct function *function, int error, uint64_t until)
{
    size_t kept = 0;
    for (size_t i = 0; i < function->asker_count; i++) {
        struct asker asker = function->askers[i];
        struct member *caller = still_asking(function, asker);
        if (!caller || link_more(function, caller, asker.target))
            continue;
        bool has_links = domain_count_links(caller, asker.target);
        if (has_links ? until != 0 : error != 0)
            refuse(caller, (struct sure_control){.target = asker.target}, has_links ? 0 : error,
                   until);
        else
            function->askers[kept++] = asker;
    }
    function->asker_count = kept;
    if (!kept) {
        free(function->askers);
        function->askers = NULL;
    }
}

void linking_introduce(struct instance *instance)
{
    struct function *function = instance->function;
    linking_answer(function, 0, 0);
    const struct instance *sibling;
    const struct cell *link;
    TAILQ_FOREACH (sibling, &function->instances, sibling) {
        DOMAIN_EACH_LINK (link, &sibling->member, LINK_CALLEE) {
            struct member *caller = link->ends[LINK_CALLER];
            if (domain_link_is_open(link) && !has_link(instance, caller, link->target) &&
                domain_count_links(caller, link->target) < FAN_OUT)
                link_instance(instance, caller, link->target);
        }
    }
}

/* A link is freed only with one of its ends, and others' deploys leave drained ones behind. */
static void replace_if_cluttered(struct member *caller)
{
    uint32_t drained = 0;
    const struct cell *link;
    DOMAIN_EACH_LINK (link, caller, LINK_CALLER)
        drained += link->is_draining && link->ends[LINK_CALLEE] == &caller->domain->gateway;
    if (drained > caller->max_links / 8)
        instance_drain(instance_of(caller));
}

static int link_to_gateway(const struct function *function, struct member *caller, uint32_t target)
{
    struct member *gateway = &caller->domain->gateway;
    if (!gateway->domain)
        return -EAGAIN;
    if (domain_count_links(caller, target))
        return 0;
    replace_if_cluttered(caller);
    bool is_sibling = function->own_service &&
                      instance_of(caller)->function->program.app == function->program.app;
    const struct service *service = is_sibling ? function->own_service : function->service;
    return gateway_can_ring(caller) ? domain_link(caller, gateway, target, service->number)
                                    : -EMFILE;
}

/* A stream stays with its instance, whatever has been deployed or drained since it began. */
static bool connect_follow_ups(struct member *caller, const struct sure_control *question)
{
    struct domain *domain = caller->domain;
    struct cell *parent =
        question->parent < domain->cells_used ? &domain->cells[question->parent] : NULL;
    if (!parent || parent->ends[LINK_CALLER] != caller || parent->parent ||
        parent->has_follow_ups || parent->target != question->target)
        return false;
    if (parent->refusal || (parent->ends[LINK_CALLEE] && domain_link_follow_ups(parent)))
        refuse(caller, *question, parent->refusal ?: -EBUSY, node_clock() + REFUSAL_TIME);
    return true;
}

bool linking_connect(struct member *caller, const struct sure_control *question)
{
    if (question->parent)
        return connect_follow_ups(caller, question);
    const struct instance *instance = instance_of(caller);
    uint32_t target = question->target;
    if (instance ? !instance->function->is_open ||
                       target >= app_target_count(instance->function->program.app)
                 : !service_find(target))
        return false;

    int error;
    struct function *function = callee_of(caller, target, &error);
    if (!function) {
        refuse(caller, *question, error, node_clock() + REFUSAL_TIME);
    } else if (needs_gateway(function, caller)) {
        if (!instance)
            return false;
        if ((error = link_to_gateway(function, caller, target))) {
            function_complain(function, error);
            refuse(caller, *question, -EBUSY, node_clock() + REFUSAL_TIME);
        }
    } else if (!link_more(function, caller, target)) {
        add_asker(function, caller, target);
        scaler_hear_of_need(function, caller);
    }
    return true;
}

bool linking_hear(struct member *member, uint32_t kind, uint32_t cell)
{
    if (kind == SURE_CONTROL_CLOSED)
        return domain_unlink(member, cell);
    /* The peer may have gone since. */
    struct member *peer = domain_peer(member, cell);
    if (kind == SURE_CONTROL_BROKEN && peer && instance_of(peer))
        instance_kill(instance_of(peer), "a ring from it is corrupt");
    return kind == SURE_CONTROL_BROKEN;
}
