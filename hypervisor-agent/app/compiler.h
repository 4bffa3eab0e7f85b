/* The command that turns a function's sources into an image. */
#pragma once

#include "app/app.h"
#include "app/jobs.h"

/* The job must run in the app's folder. */
struct job compiler_job(const struct app_function *function, const char *image);
void compiler_free_job(struct job *job);
