/* The commands that turn a function's sources into an image. They run in the app's folder. */
#pragma once

#include "app/app.h"
#include "app/jobs.h"

struct compiler_options {
    const struct sandbox *sandbox; /* objects go into its scratch folder */
    bool sanitize; /* makes a dynamic program with ASan and UBSan, which is no image */
};

/* Leaves the object of the function's source number `index` in the scratch folder. */
struct job compiler_compile(const struct app_function *function, size_t index,
                            struct compiler_options options);

/* Links all the function's objects. */
struct job compiler_link(const struct app_function *function, struct compiler_options options,
                         const char *image);
