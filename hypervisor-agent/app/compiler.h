/* The commands that turn a function's sources into an image. They run in the app's folder. */
#pragma once

#include "app/app.h"
#include "app/jobs.h"

/* Leaves the object of the function's source number `index` in `scratch`. */
struct job compiler_compile(const struct app_function *function, size_t index, const char *scratch);

/* Links all the function's objects in `scratch`. */
struct job compiler_link(const struct app_function *function, const char *scratch,
                         const char *image);

void compiler_free_job(struct job *job);
