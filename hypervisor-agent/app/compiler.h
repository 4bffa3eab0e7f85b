/* The commands that turn a function's sources into an image. They run in the app's folder. */
#pragma once

#include "app/app.h"
#include "app/batch.h"

struct compiler_options {
    const struct sandbox *sandbox; /* objects go into its scratch folder */
    bool sanitize; /* makes a dynamic program with ASan and UBSan, which is no image */
    struct batch *batch;
};

/* Runs an array of jobs, says which functions did not build, and frees it all. */
bool compiler_run(const struct app *app, struct job *jobs, size_t count,
                  struct compiler_options options);
/* The same in two steps. */
bool compiler_run_and_keep(const struct app *app, struct job *jobs, size_t count,
                           struct compiler_options options);
void compiler_free(struct job *jobs, size_t count);

/* For a function with `libs`, before the others: finds the options that those need. */
struct job compiler_look_up_libraries(const struct app_function *function,
                                      struct compiler_options options);

/* Where the link expects the assembly of a function with `files`. The caller frees it. */
char *compiler_bundle_path(const struct app_function *function, struct compiler_options options);

/* Where the link expects what became of the source number `index`. The caller frees it. */
char *compiler_object_path(const struct app_function *function, size_t index,
                           struct compiler_options options);

/* `command` is gcc or one of its kin with a few options, and ends in NULL. */
struct job compiler_compile(const char *const *command, const char *package,
                            const struct app_function *function, size_t index,
                            struct compiler_options options);

/* Turns compiler_bundle_path into an object. */
struct job compiler_assemble_bundle(const struct app_function *function,
                                    struct compiler_options options);

/* Links all the function's objects. */
struct job compiler_link(const struct app_function *function, struct compiler_options options,
                         const char *image);
