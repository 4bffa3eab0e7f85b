#include "cli/app_options.h"

#include "abi/bounds.h"
#include "app/build.h"
#include "app/manifest.h"
#include "app/name.h"
#include "app/quantity.h"
#include "app/text.h"
#include "cli/state.h"
#include "host/host.h"

#include <errno.h>
#include <stdlib.h>

bool app_wants_watching, app_wants_sanitizers, app_wants_no_timeouts;
static const char *app_name, *domain, *max_memory, *max_instances;
static struct placement placement;

bool app_options_read_caps(struct placement *caps)
{
    return (!max_memory ||
            quantity_parse("--max-memory", max_memory, &quantity_size, SURE_MIN_MEMORY,
                           SURE_GIB * SURE_MIB, &caps->max_memory)) &&
           (!max_instances || quantity_parse("--max-instances", max_instances, &quantity_count, 1,
                                             1000000, &caps->max_instances));
}

bool app_options_check(size_t folder_count)
{
    if (app_name && folder_count > 1)
        return text_complain("--app names one app, but there are %zu folders; give only one",
                             folder_count);
    placement.domain = (char *)domain;
    return (!app_name || name_check(&name_of_app, "app", app_name)) &&
           (!domain || name_check(&name_of_app, "domain", domain)) &&
           app_options_read_caps(&placement);
}

bool app_options_load(struct app *app, const char *folder)
{
    if (!manifest_load(app, folder))
        return false;
    for (size_t i = 0; app_wants_no_timeouts && i < app->function_count; i++) {
        struct app_function *function = &app->functions[i];
        function->timeout = SURE_MAX_TIMEOUT;
        /* The process under the debugger gets every request, and stays. */
        function->scale =
            (struct app_scale){sure_min(function->scale.min, 1), 1, SURE_MAX_TIMEOUT, 0};
    }
    if (app_name) {
        free(app->name);
        app->name = host_format("%s", app_name);
    }
    return true;
}

/* The node has a working folder of its own. A build gives absolute paths already. */
static bool make_absolute(char **path)
{
    char *absolute = *path ? realpath(*path, NULL) : NULL;
    if (*path && !absolute)
        return text_complain("cannot find %s: %s", *path, strerror(errno));
    free(*path);
    *path = absolute ? record_escape(absolute) : NULL;
    free(absolute);
    return true;
}

json_t *app_options_build(struct app *app)
{
    bool ok =
        state_build(app) && (!app_wants_sanitizers || build_sanitized(app, state_path_if_any()));
    for (size_t i = 0; ok && i < app->function_count; i++)
        ok = app->functions[i].source_count || make_absolute(&app->functions[i].image);
    return ok ? record_from_app(app, &placement) : NULL;
}

const struct command_option app_options[] = {
    {"domain", "NAME", "use this security domain, which other apps may share", .text = &domain},
    {"trusted", NULL, "drop the gate: a function sees its domain's messages",
     .flag = &placement.trusted},
    {"app", "NAME", "use this name instead of the manifest's (one DIR only)", .text = &app_name},
    {"watch", NULL, "deploy again whenever a file is saved", .flag = &app_wants_watching},
    {0},
};

const struct command_option app_cap_options[] = {
    {"max-instances", "N", "the most instances that a domain may have", .text = &max_instances},
    {"max-memory", "SIZE", "the most that their `memory` may add up to", .text = &max_memory},
    {0},
};
