/* sure deploy, rollback and rm */
#include "cli/deploy.h"

#include "app/manifest.h"
#include "app/name.h"
#include "cli/app_options.h"
#include "cli/control.h"
#include "cli/state.h"
#include "cli/watch.h"

#include <stdlib.h>

static bool wants_purge;

bool deploy_announce(json_t *result)
{
    const json_t *replaced = json_object_get(result, "replaced"),
                 *version = json_object_get(result, "version");
    if (json_is_true(json_object_get(result, "switched"))) {
        printf("%s: version %" JSON_INTEGER_FORMAT " is serving",
               json_string_value(json_object_get(result, "app")), json_integer_value(version));
        if (json_is_integer(replaced) && !json_equal(replaced, version))
            printf(", and replaces version %" JSON_INTEGER_FORMAT, json_integer_value(replaced));
        putchar('\n');
        fflush(stdout);
    }
    json_decref(result);
    return result;
}

bool deploy_folder(const char *folder, bool passing)
{
    struct app app;
    json_t *record = app_options_load(&app, folder) ? app_options_build(&app) : NULL;
    manifest_free(&app);
    json_t *result = record ? control_ask(json_pack("{ss so sb}", "command", "deploy", "record",
                                                    record, "passing", passing))
                            : NULL;
    state_end_build();
    if (!passing)
        return deploy_announce(result);
    json_decref(result);
    return result;
}

static int run_deploy(struct words operands)
{
    struct words folders = operands.count ? operands : (struct words){(const char *[]){"."}, 1};
    if (!app_options_check(1))
        return COMMAND_EXIT_USAGE;
    if (!control_check() || (app_wants_watching && !watch_open(folders)))
        return EXIT_FAILURE;
    bool ok = deploy_folder(folders.items[0], false);
    if (app_wants_watching)
        watch_run(folders, false);
    return ok && !app_wants_watching ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_rollback(struct words operands)
{
    const char *app = operands.items[0];
    if (!name_check(&name_of_app, "app", app))
        return COMMAND_EXIT_USAGE;
    return deploy_announce(control_ask(json_pack("{ss ss}", "command", "rollback", "app", app)))
               ? EXIT_SUCCESS
               : EXIT_FAILURE;
}

static int run_rm(struct words operands)
{
    const char *app = operands.items[0];
    if (!name_check(&name_of_app, "app", app))
        return COMMAND_EXIT_USAGE;
    if (!deploy_announce(control_ask(
            json_pack("{ss ss sb}", "command", "rm", "app", app, "purge", wants_purge))))
        return EXIT_FAILURE;
    printf("%s: removed%s\n", app,
           wants_purge ? ", with its store, secrets and logs"
                       : "; its store, secrets and logs are kept");
    return EXIT_SUCCESS;
}

const struct command command_deploy = {
    .name = "deploy",
    .operands = "[DIR]",
    .summary = "Build an app and switch the running node to it",
    .max_operands = 1,
    .shared = {app_options, app_cap_options},
    .run = run_deploy,
};

const struct command command_rollback = {
    .name = "rollback",
    .operands = "APP",
    .summary = "Switch an app back to its version before",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_rollback,
};

static const struct command_option rm_options[] = {
    {"purge", NULL, "also delete its store, secrets and logs", .flag = &wants_purge},
    {0},
};

const struct command command_rm = {
    .name = "rm",
    .operands = "APP",
    .summary = "Take an app off the running node",
    .min_operands = 1,
    .max_operands = 1,
    .options = rm_options,
    .run = run_rm,
};
