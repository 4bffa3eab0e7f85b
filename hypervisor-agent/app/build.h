/* Compiles an app's functions into images. */
#pragma once

#include "app/app.h"

#include <stdbool.h>

/*
 * Writes FOLDER/FUNCTION.img and sets `image`, for all the functions or, if one does not compile,
 * for none. Creates the folder. Says why on standard error, after what the compiler said.
 * The compiler cannot see the `state` folder, which may be NULL or not exist.
 * Keeps a cache in the folder, which must be hidden in the state, and locked by the caller.
 */
bool build_app(struct app *app, const char *folder, const char *state);

/* Removes what builds have replaced or have finished with, which is slow. */
void build_let_go(void);

/* The same in a folder of the user's, which gets nothing but the images. */
bool build_for_export(struct app *app, const char *folder, const char *state);

/* After build_app, builds each function with sources again, with sanitizers, and sets `sanitized`.
 */
bool build_sanitized(struct app *app, const char *state);
