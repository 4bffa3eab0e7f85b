/* From a folder and the operator's choices to a record, for `up` and `deploy`. */
#pragma once

#include "app/record.h"
#include "cli/command.h"

extern const struct command_option app_options[], app_cap_options[];
extern bool app_wants_watching, app_wants_sanitizers, app_wants_no_timeouts;

/* All that fail have said why. */
bool app_options_check(size_t folder_count);
bool app_options_read_caps(struct placement *placement);
/* Reads the manifest. Either way the caller frees the app. */
bool app_options_load(struct app *app, const char *folder);
/* Builds it, after which its paths are as a record has them. */
json_t *app_options_build(struct app *app);
