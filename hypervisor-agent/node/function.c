/* What the starts and ends of its instances mean for a function. */
#include "node/function.h"

#include "app/text.h"
#include "contract/orders.h"
#include "node/sidecar.h"

#include <stdlib.h>
#include <string.h>

#define MIN_PAUSE (100 * SURE_MS)
#define MAX_PAUSE (10 * SURE_SECOND)
/* A start is work for the node, which no cgroup charges to the domain. */
#define RESTART_COST (10 * SURE_MS)
#define RESTART_BURST (500 * RESTART_COST)

void function_open(struct function *function)
{
    TAILQ_INIT(&function->instances);
    const struct app_function *spec = function->program.spec;
    log_open(&function->log, function->program.app->name, spec->name, &function->domain->printing);
    if (spec->secret_count)
        log_hide(&function->log, spec->env + spec->env_count - spec->secret_count,
                 spec->secret_count);
    scaler_open(function);
    sidecar_open(function);
}

void function_close(struct function *function)
{
    trial_cancel(function);
    scaler_close(function);
    sidecar_close(function);
    log_close(&function->log);
    program_free(&function->program);
    free(function->askers);
    if (function->service && function->service->function == function)
        function->service->function = NULL;
    if (function->own_service)
        function->own_service->function = NULL;
}

void function_complain(struct function *function, int error)
{
    if (rate_is_exceeded(&function->complaining, 0))
        return;
    rate_charge(&function->complaining, MIN_PAUSE);
    text_complain("cannot reach %s: %s", function->log.name,
                  error == -EBUSY ? "there are too many connections" : strerror(-error));
}

void function_note_ready(struct instance *instance)
{
    struct function *function = instance->function;
    scaler_note_ready(instance);
    linking_introduce(instance);
    if (instance->is_trial) {
        instance->is_trial = false;
        trial_end(function, true);
    } else if (function->program.backend->freeze && !function->has_snapshot && !function->trial) {
        trial_request(function); /* the last seed was unlucky */
    }
}

/* One failure may be bad luck, such as a kill from outside, so what waits gets another instance. */
static void note_failure(struct function *function, bool has_served)
{
    struct rate *restarting = &function->domain->restarting;
    rate_charge(restarting, RESTART_COST);
    if (rate_is_exceeded(restarting, RESTART_BURST))
        function->retry_at = restarting->paid_until - RESTART_BURST;

    function->failed_starts = has_served ? 0 : function->failed_starts + 1;
    if (function->failed_starts < 2)
        return;
    uint64_t pause = sure_min(MIN_PAUSE << sure_min(function->failed_starts - 2, 16), MAX_PAUSE);
    function->retry_at = sure_max(function->retry_at, node_clock() + pause);
    log_note(&function->log, "is failing to start; its requests fail for the next %lu ms",
             pause / SURE_MS);
}

void function_note_end(struct instance *instance)
{
    struct function *function = instance->function;
    if (!instance->was_dismissed)
        note_failure(function, domain_seat(&instance->member)->has_served);
    else if (!instance->is_seed)
        function->failed_starts = 0;
    function->has_snapshot |= instance->is_seed && instance->was_ready;
    scaler_look_soon(function);
    if (instance->is_trial)
        trial_end(function, instance->was_ready);
}

bool function_is_failing(const struct function *function)
{
    return TAILQ_EMPTY(&function->instances) && function->failed_starts >= 2;
}
