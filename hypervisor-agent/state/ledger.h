/*
 * What a node remembers: a dossier for each app, in one SQLite file that docs/operating.md
 * describes. All that return false or NULL have said why.
 */
#pragma once

#include "contract/store_format.h"

#include <jansson.h>
#include <stdbool.h>

#define LEDGER_FILE "state.db"
#define LEDGER_STORE_FOLDER "store" /* beside it: APP.db */
extern const struct format format_of_ledger;

/* Makes the file if there is none. A process has one ledger. */
bool ledger_open(const char *state);
void ledger_close(void);

/* An object: dossiers by app. */
json_t *ledger_read(void);
/* Stores what lasts of a dossier, in one transaction. It is on disk when this returns. */
bool ledger_write(const char *app, const json_t *dossier);
