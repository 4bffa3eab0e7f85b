/* Compiles an app's functions into images. */
#pragma once

#include "app/app.h"

#include <stdbool.h>

/*
 * Writes FOLDER/FUNCTION.img and sets `image`, for all the functions or, if one does not compile,
 * for none. Creates the folder. Says why on standard error, after what the compiler said.
 */
bool build_app(struct app *app, const char *folder);

/* After build_app, builds each function with sources again, with sanitizers, beside its image. */
bool build_sanitized(struct app *app);
/* Where that puts the function's program. The caller frees it. */
char *build_sanitized_path(const struct app_function *function);
