/* The system's static libraries, by the names that `libs` gives. */
#pragma once

#include "app/app.h"

/* Whether all of a function's are installed. If not, names the likely package. */
bool libraries_check(const struct app *app, const struct app_function *function);

/* The pkg-config file that says what else a library needs, or NULL. The caller frees it. */
char *libraries_description(const char *name);
