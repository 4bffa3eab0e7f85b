/* From a folder with a sure.yaml to a checked app. docs/manifest.md is the reference. */
#pragma once

#include "app/app.h"

#include <stdbool.h>

#define MANIFEST_FILE "sure.yaml"

/* On failure says why on standard error. Either way the caller frees the app. */
bool manifest_load(struct app *app, const char *folder);
void manifest_free(struct app *app);
