#include "node/function.h"

#include "app/text.h"
#include "image/inspect.h"
#include "orders.h"

#include <string.h>

/* Callers that follow a refusal this closely get the same answer without asking. */
#define REFUSAL_TIME (100 * SURE_MS)
#define MAX_PAUSE (10 * SURE_SECOND)
/* A start is work for the node, which no cgroup charges to the domain. */
#define RESTART_COST (10 * SURE_MS)
#define RESTART_BURST (500 * RESTART_COST)

static enum guest_gate choose_gate(const struct function *function, const struct loader *loader,
                                   const struct elf *image)
{
    enum guest_gate without_keys = loader->backend->has_vms ? GUEST_GATE_PAGING : GUEST_GATE_NONE;
    if (loader->options->trusted)
        return GUEST_GATE_NONE;
    if (!loader->has_keys || !strcmp(loader->options->gate, "paging"))
        return without_keys;
    uint64_t place = inspect_find_wrpkru(image, 0);
    if (place)
        text_complain("%s holds wrpkru at 0x%lx, so its gate is %s; `sure inspect` says more",
                      function->log.name, place, template_gate_names[without_keys]);
    return place ? without_keys : GUEST_GATE_MPK;
}

static const char *load_image(struct function *function, const struct loader *loader)
{
    struct program *program = &function->program;
    struct elf image;
    const char *fault = elf_read_function(&image, program->spec->image);
    program->backend = loader->backend;
    if (!fault)
        program->gate = choose_gate(function, loader, &image);
    if (!fault && program->backend->has_vms)
        fault = template_create(&program->template, &loader->runtime, &image, program->gate,
                                program->app, program->spec);
    elf_free(&image);
    return fault;
}

static const char *load_unikraft(struct program *program, const struct loader *loader)
{
    if (!loader->options->trusted)
        return "a Unikraft function runs in ring 0, so its domain must be --trusted";
    const char *fault = unikraft_load(&program->unikraft, program->app, program->spec);
    if (fault)
        return fault;
    bool has_keys;
    program->backend = &backend_unikraft;
    program->gate = GUEST_GATE_MPK;
    if (!program->backend->open(loader->options, &has_keys))
        return "a Unikraft image needs QEMU";
    return has_keys ? NULL
                    : "its gate needs protection keys (PKU), which KVM does not show here; use "
                      "--accel tcg";
}

bool function_load(struct function *function, const struct loader *loader)
{
    const struct app_function *spec = function->program.spec;
    log_open(&function->log, function->program.app->name, spec->name, &function->domain->printing);
    if (spec->kind != SERVICE_INSTANCE)
        return true;
    const char *fault = spec->is_unikraft ? load_unikraft(&function->program, loader)
                                          : load_image(function, loader);
    return !fault ||
           text_complain("cannot load %s from %s: %s", function->log.name, spec->image, fault);
}

static void refuse(struct member *caller, uint32_t target, int error, uint64_t until)
{
    struct sure_control refusal = {.target = target, .error = error, .until = until};
    caller->tell(caller, SURE_CONTROL_REFUSED, &refusal);
}

static int link_to(struct function *function, struct member *caller, uint32_t target)
{
    struct member *gateway = &caller->domain->gateway;
    uint32_t service = function->number | (target & SURE_FOLLOW_UP_LINK);
    if (caller->domain != function->domain || function->program.spec->kind != SERVICE_INSTANCE)
        return gateway->domain ? domain_link(caller, gateway, target, service) : -EAGAIN;
    int error = function->instance ? 0 : instance_start(function, caller);
    return error ? error : domain_link(caller, &function->instance->member, target, service);
}

void function_connect(struct function *function, struct member *caller, uint32_t target)
{
    uint64_t now = node_clock();
    if (caller->domain == function->domain && !function->instance && now < function->retry_at) {
        refuse(caller, target, -ECONNRESET, function->retry_at);
        return;
    }
    int error = link_to(function, caller, target);
    if (!error)
        return;
    if (!rate_is_exceeded(&function->complaining, 0)) {
        rate_charge(&function->complaining, REFUSAL_TIME);
        text_complain("cannot reach %s: %s", function->log.name,
                      error == -EBUSY ? "there are too many connections" : strerror(-error));
    }
    refuse(caller, target, -EBUSY, now + REFUSAL_TIME);
}

/* One failure may be bad luck, such as a kill from outside, so what waits gets another instance. */
void function_note_end(struct function *function, bool has_served)
{
    struct rate *restarting = &function->domain->restarting;
    rate_charge(restarting, RESTART_COST);
    if (rate_is_exceeded(restarting, RESTART_BURST))
        function->retry_at = restarting->paid_until - RESTART_BURST;

    function->failed_starts = has_served ? 0 : function->failed_starts + 1;
    if (function->failed_starts < 2)
        return;
    uint64_t pause = sure_min(REFUSAL_TIME << sure_min(function->failed_starts - 2, 16), MAX_PAUSE);
    if (function->retry_at < node_clock() + pause)
        function->retry_at = node_clock() + pause;
    text_complain("%s is failing to start; its requests fail for the next %lu ms",
                  function->log.name, pause / SURE_MS);
}

bool function_is_failing(const struct function *function)
{
    return !function->instance && function->failed_starts >= 2;
}

bool function_hear_of_link(struct member *member, uint32_t kind, uint32_t cell)
{
    if (kind == SURE_CONTROL_CLOSED)
        return domain_unlink(member, cell);
    /* The peer may have gone since. */
    struct member *peer = domain_peer(member, cell);
    if (kind == SURE_CONTROL_BROKEN && peer && instance_of(peer))
        instance_kill(instance_of(peer), "a ring from it is corrupt");
    return kind == SURE_CONTROL_BROKEN;
}
