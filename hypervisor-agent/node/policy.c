/* Who may call whom. The sidecar gets these answers at its start, and each link is checked again.
 */
#include "node/function.h"

#include "abi/topic.h"
#include "host/host.h"
#include "node/sidecar.h"

#include <stdlib.h>
#include <string.h>

bool function_is_named(const struct function *function, const char *name)
{
    return !strcmp(function->log.name, name);
}

static bool lists(const struct app_function *caller, uint32_t target)
{
    for (size_t i = 0; i < caller->call_count; i++)
        if (caller->calls[i] == target)
            return true;
    return false;
}

static bool accepts(const struct function *callee, const struct function *caller)
{
    const struct app_function *spec = callee->program.spec;
    for (size_t i = 0; i < spec->accept_count; i++)
        if (function_is_named(caller, spec->accepts[i]))
            return true;
    return callee->program.app == caller->program.app;
}

bool policy_lets_publish(const struct function *caller, uint32_t target)
{
    const struct function *callee =
        target < app_target_count(caller->program.app) ? caller->targets[target] : NULL;
    return callee && callee->program.app == caller->program.app &&
           callee->program.spec->topic_count;
}

void policy_send_subscribers(struct instance *instance)
{
    static char table[TOPIC_MAX_TABLE];
    const struct function *function = instance->function;
    size_t size = 0;
    for (size_t target = 0; target < app_target_count(function->program.app); target++) {
        const struct app_function *spec =
            policy_lets_publish(function, target) ? function->targets[target]->program.spec : NULL;
        for (size_t i = 0; spec && i < spec->topic_count; i++) {
            size_t length = strlen(spec->topics[i]) + 1;
            if (size + sizeof(uint16_t) + length > sizeof table)
                break;
            memcpy(mempcpy(table + size, &(uint16_t){target}, sizeof(uint16_t)), spec->topics[i],
                   length);
            size += sizeof(uint16_t) + length;
        }
    }
    for (size_t sent = 0; sent < size; sent += SURE_MAX_SETTING)
        instance_send(instance, SURE_CONTROL_SUBSCRIBERS, table + sent,
                      sure_min(size - sent, SURE_MAX_SETTING));
}

struct sure_policy policy_for(const struct function *caller, uint32_t target)
{
    if (target >= app_target_count(caller->program.app))
        return (struct sure_policy){.refusal = -ENOENT};
    const struct function *callee = caller->targets[target];
    bool listed = lists(caller->program.spec, target);
    if (!callee)
        return (struct sure_policy){.refusal = listed ? -ENOENT : -EACCES};

    bool allowed = listed && accepts(callee, caller);
    if (!allowed && callee != caller && !policy_lets_publish(caller, target))
        return (struct sure_policy){.refusal = -EACCES};
    /* A function's own entry also holds the limits on what comes in. */
    const struct app_function *spec = callee->program.spec;
    struct sure_policy policy = {spec->timeout, spec->max_body, .refusal = allowed ? 0 : -EACCES};
    return sidecar_policy(caller, target, policy);
}

bool policy_explain_denial(struct function *caller, uint32_t target)
{
    /* A deploy may have allowed it since. */
    if (policy_for(caller, target).refusal != -EACCES)
        return target < app_target_count(caller->program.app);
    const struct app *app = caller->program.app;
    const char *reason = "that is not in its `calls`";
    if (app_target_is_store(app, target))
        reason = "it does not have `store: true`";
    else if (lists(caller->program.spec, target))
        reason = "that does not list it in `accepts`";
    log_print(&caller->log, "its call to %s was refused: %s", app_target_name(app, target), reason);
    return true;
}
