/* sure build */
#include "app/build.h"

#include "app/manifest.h"
#include "cli/command.h"
#include "cli/state.h"

#include <stdio.h>
#include <stdlib.h>

static const char *out;

static int run(struct words operands)
{
    struct app app;
    bool ok = manifest_load(&app, operands.count ? operands.items[0] : ".") &&
              (out ? build_for_export(&app, out, state_path_if_any()) : state_build(&app));
    for (size_t i = 0; ok && i < app.function_count; i++)
        if (app.functions[i].image)
            puts(app.functions[i].image);
    manifest_free(&app);
    build_let_go();
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}

static const struct command_option options[] = {
    {"out", "FOLDER", "where the images go (default STATE/images/APP)", .text = &out},
    {0},
};

const struct command command_build = {
    .name = "build",
    .operands = "[DIR]",
    .summary = "Compile each function of an app into an image",
    .max_operands = 1,
    .options = options,
    .run = run,
};
