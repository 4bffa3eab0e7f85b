/*
 * What a node remembers: its apps' versions, their secrets, and the bounds from `sure scale`. It is
 * one SQLite file, which docs/operating.md describes. Each change is one transaction, and on disk
 * when it returns. All that return false or NULL have said why.
 */
#pragma once

#include "store/format.h"

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define LEDGER_FILE "state.db"
#define LEDGER_STORE_FOLDER "store" /* beside it: APP.db */
extern const struct format format_of_ledger;

/* Makes the file if there is none. A process has one ledger. */
bool ledger_open(const char *state);
void ledger_close(void);

/* An array of names, oldest first. */
json_t *ledger_apps(void);
/* An array of [number, record as text], newest first. The newest is the one to serve. */
json_t *ledger_versions(const char *app);
/* One that is not `lasting` is forgotten when the process ends. Returns its number, or 0. */
int64_t ledger_add(const char *app, const json_t *record, bool lasting);
bool ledger_drop_newest(const char *app);
bool ledger_remove(const char *app, bool with_secrets);
/* An array of the hashes that any version names. */
json_t *ledger_images(void);

/* An object: values by name. */
json_t *ledger_secrets(const char *app);
/* NULL removes it. */
bool ledger_set_secret(const char *app, const char *name, const char *value);

/* An object: [min, max] by function. */
json_t *ledger_bounds(const char *app);
/* Takes [min, max], or NULL to remove them. */
bool ledger_set_bounds(const char *app, const char *function, const json_t *bounds);
