#pragma once

#include "app/app.h"

/*
 * Makes or checks the app's file in the state folder, and describes the function that serves it,
 * which lasts as long as the node. If that fails, says why on standard error and returns NULL.
 */
const struct app_function *store_of_app(const struct app *app, int state);
