/* Under --watch, a function that an edit has not touched keeps its template and snapshot. */
#include "node/function.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* All that a template and its seed depend on. An image's path holds its hash, and `env` the
 * secrets. */
static bool starts_alike(const struct program *a, const struct program *b)
{
    const struct app_function *one = a->spec, *other = b->spec;
    bool alike = !strcmp(one->image, other->image) && one->is_unikraft == other->is_unikraft &&
                 one->memory == other->memory && one->concurrency == other->concurrency &&
                 one->timeout == other->timeout && one->max_body == other->max_body &&
                 one->env_count == other->env_count &&
                 app_target_count(a->app) == app_target_count(b->app);
    for (size_t i = 0; alike && i < one->env_count; i++)
        alike = !strcmp(one->env[i], other->env[i]);
    for (size_t i = 0; alike && i < app_target_count(a->app); i++)
        alike = !strcmp(app_target_name(a->app, i), app_target_name(b->app, i));
    return alike;
}

bool inherit_snapshot(struct function *function, const struct function *old)
{
    struct program *program = &function->program;
    if (!old || !old->program.snapshot.file || old->domain != function->domain ||
        (old->program.gate == GUEST_GATE_NONE) != function->domain->trusted ||
        !starts_alike(program, &old->program))
        return false;
    int template = fcntl(old->program.template.file, F_DUPFD_CLOEXEC, 1);
    int snapshot = template <0 ? -1 : fcntl(old->program.snapshot.file, F_DUPFD_CLOEXEC, 1);
    if (snapshot < 0) {
        if (template >= 0)
            close(template);
        return false;
    }
    program->backend = old->program.backend;
    program->loaded_size = old->program.loaded_size;
    program->gate = old->program.gate;
    program->template = old->program.template;
    program->template.file = template;
    program->snapshot = (struct snapshot){snapshot, old->program.snapshot.extents};
    function->has_snapshot = true;
    return true;
}
