/* The top of a function's first stack, as Linux would leave it: argv, envp and the auxiliaries. */
#pragma once

#include "app/app.h"
#include "image/executable.h"

/* The bytes that belong at GUEST_ARGUMENTS. The caller frees them. */
char *arguments_create(const struct elf *image, const struct app *app,
                       const struct app_function *function, size_t *size);
