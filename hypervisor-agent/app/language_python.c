/*
 * Python. The interpreter is built already, so a build only lays out modules and packages in a
 * folder, and bundles that with the function's `files`.
 */
#include "app/bundle.h"
#include "app/language.h"
#include "app/text.h"
#include "app/words.h"
#include "host/host.h"

#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Bytecode is for one version only, which is that of lib-sure/languages/python/python.mk. */
#define PYTHON "/usr/bin/python3.11"
#define PYTHON_PACKAGE "python3.11"
#define INTERPRETER "interpreter.o"
#define MAX_FIXED_WORDS 12

static char *root_of(const struct app_function *function, struct compiler_options options,
                     const char *below)
{
    return host_format("%s/%s.python%s", options.sandbox->scratch, function->name, below);
}

/* Returns where the tool's arguments go. Only pip needs the packages that Debian has installed. */
static char **start_tool(struct job *job, const struct app_function *function, const char *tool)
{
    *job = (struct job){
        .name = function->name,
        .argv = host_calloc(MAX_FIXED_WORDS + function->source_count, sizeof(char *)),
        .package = PYTHON_PACKAGE,
        .is_unconfined = !strcmp(tool, "tools/fetch.py"),
    };
    char **end = APPEND(job->argv, PYTHON, job->is_unconfined ? "-IB" : "-IBS", "-Xutf8");
    *end++ = language_file(&language_python, tool);
    return end;
}

/* The nearest one, from the first source's folder up to the app's. NULL if there is none. */
static char *find_requirements(const struct app *app, const struct app_function *function)
{
    char *source = host_format("%s", function->sources[0]), *path = NULL;
    for (char *folder = source; !path && strcmp(folder, ".") != 0;) {
        folder = dirname(folder);
        path = strcmp(folder, ".") ? host_format("%s/%s/requirements.txt", app->folder, folder)
                                   : host_format("%s/requirements.txt", app->folder);
        if (lstat(path, &(struct stat){0})) {
            free(path);
            path = NULL;
        }
    }
    free(source);
    return path;
}

static bool check(const struct app *app, const struct app_function *function)
{
    for (size_t i = 0; i < function->source_count; i++)
        if (language_of_source(function->sources[i]) != &language_python)
            return text_complain("%s/%s mixes Python with " TEXT_QUOTED "; make that a function of "
                                 "its own, and call it",
                                 app->name, function->name, function->sources[i]);
    if (access(PYTHON, X_OK))
        return text_complain("%s/%s needs " PYTHON "; install it with 'apt install " PYTHON_PACKAGE
                             "'",
                             app->name, function->name);
    char *interpreter = language_file(&language_python, INTERPRETER);
    bool is_built = !access(interpreter, R_OK) ||
                    text_complain("%s/%s needs SURE's Python interpreter, %s; build it with 'make "
                                  "python' in SURE's source folder",
                                  app->name, function->name, interpreter);
    free(interpreter);
    return is_built;
}

static bool prepare(const struct app *app, const struct app_function *function,
                    struct compiler_options options)
{
    if (!check(app, function))
        return false;
    char *requirements = find_requirements(app, function);
    if (!requirements)
        return true;
    const char *state = options.sandbox->state;
    struct job *job = host_calloc(1, sizeof *job);
    char **end =
        APPEND(start_tool(job, function, "tools/fetch.py"), app->folder, state ? state : "");
    *end++ = requirements;
    *end = root_of(function, options, "/site-packages");
    return compiler_run(app, job, 1, options);
}

static bool stage(const struct app *app, const struct app_function *function,
                  struct compiler_options options)
{
    struct job *jobs = host_calloc(2, sizeof *jobs);
    char **end = start_tool(&jobs[0], function, "tools/stage.py");
    *end++ = root_of(function, options, "");
    char *scratch = host_format("%s", options.sandbox->scratch);
    end = APPEND(end, dirname(scratch), function->entry ? function->entry : "");
    free(scratch);
    for (size_t i = 0; i < function->source_count; i++)
        end = APPEND(end, function->sources[i]);

    char *packages = root_of(function, options, "/site-packages");
    bool has_packages = !access(packages, F_OK);
    if (has_packages)
        APPEND(start_tool(&jobs[1], function, "tools/extensions.py"), packages);
    free(packages);
    return compiler_run(app, jobs, 1 + has_packages, options);
}

static bool gather(const struct app *app, const struct app_function *function,
                   struct compiler_options options)
{
    char *root = root_of(function, options, "");
    bool ok = stage(app, function, options) && bundle_write(app, function, options, root);
    free(root);
    return ok;
}

static char **link_interpreter(char **end, const struct app_function *function,
                               struct compiler_options options)
{
    (void)function, (void)options;
    *end++ = language_file(&language_python, INTERPRETER);
    /* See lib-sure/languages/python/interpreter/stack.c. */
    return APPEND(end, "-Wl,--section-start=.python_stack=0x40000000");
}

const struct language language_python = {
    .name = "python",
    .sources = (const char *const[]){".py", NULL},
    .makes_bundle = true,
    .prepare = prepare,
    .gather = gather,
    .link = link_interpreter,
};
