#include "node/function.h"

#include "app/text.h"
#include "orders.h"

#include <string.h>

/* Callers that follow a refusal this closely get the same answer without asking. */
#define REFUSAL_TIME (100 * SURE_MS)

bool function_load(struct function *function, const struct elf *runtime)
{
    struct elf image;
    const char *fault = elf_read(&image, function->spec->image);
    if (!fault)
        fault = elf_check_function(&image);
    if (!fault)
        fault = template_create(&function->template, runtime, &image, function->gate, function->app,
                                function->spec);
    elf_free(&image);
    log_open(&function->log, function->app->name, function->spec->name);
    return !fault || text_complain("cannot load %s from %s: %s", function->log.name,
                                   function->spec->image, fault);
}

void function_connect(struct function *function, struct member *caller, uint32_t target)
{
    int error = function->instance ? 0 : instance_start(function, caller);
    if (!error)
        error = domain_link(caller, &function->instance->member, target);
    if (!error)
        return;

    text_complain("cannot reach %s: %s", function->log.name,
                  error == -EBUSY ? "there are too many connections" : strerror(-error));
    struct sure_control refusal = {
        .target = target,
        .error = -EBUSY,
        .until = node_clock() + REFUSAL_TIME,
    };
    caller->tell(caller, SURE_CONTROL_REFUSED, &refusal);
}

bool function_hear_of_link(struct member *member, uint32_t kind, uint32_t cell)
{
    if (kind == SURE_CONTROL_CLOSED)
        return domain_unlink(member, cell);
    /* The peer may have gone since. */
    struct member *peer = domain_peer(member, cell);
    if (kind == SURE_CONTROL_BROKEN && peer && instance_of(peer))
        instance_kill(instance_of(peer), "a ring of replies from it is corrupt");
    return kind == SURE_CONTROL_BROKEN;
}
