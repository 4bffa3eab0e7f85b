/*
 * All that is remembered of one app, as a JSON object. Every command that changes an app makes a
 * new dossier, which takes effect as a whole: in the ledger, and in a cluster first in etcd. Like a
 * record, it outlives releases. docs/operating.md lists its keys.
 */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#define DOSSIER_RANK "rank"
#define DOSSIER_SECRETS "secrets"
#define DOSSIER_BOUNDS "bounds"
#define DOSSIER_PLACES "places"
#define DOSSIER_HOME "home"
#define DOSSIER_PURGES "purges"
/* These two are one node's own. */
#define DOSSIER_REVISION "revision"
#define DOSSIER_OWES_PURGE "owes_purge"

int64_t dossier_number(const json_t *dossier, const char *key);
/* One entry of an object in it, or NULL. Setting takes the value over, and NULL removes it. */
const json_t *dossier_entry(const json_t *dossier, const char *key, const char *name);
void dossier_set_entry(json_t *dossier, const char *key, const char *name, json_t *value);

/* Shares the records, which never change. */
json_t *dossier_copy(const json_t *dossier);

/* Of the version to serve: NULL or 0 if there is none. */
const json_t *dossier_record(const json_t *dossier);
int64_t dossier_version(const json_t *dossier);
bool dossier_is_passing(const json_t *dossier);
/* Differs whenever its functions have to start afresh. */
uint64_t dossier_edition(const json_t *dossier);
void dossier_renew(json_t *dossier);

/* Takes the record over. One that is `passing` is never stored. */
void dossier_push(json_t *dossier, json_t *record, bool passing);
/* These two return false if that would leave no version. */
bool dossier_pop(json_t *dossier);
bool dossier_forget_oldest(json_t *dossier);
void dossier_clear(json_t *dossier, bool with_data);
/* What is worth storing of it, as a copy; or NULL. */
json_t *dossier_lasting(const json_t *dossier);

/* These say why they fail. A NULL value removes the secret. */
bool dossier_set_secret(json_t *dossier, const char *app, const char *name, const char *escaped);

/* Adds hashes as keys of `set`: those of a record, or of every version. */
void dossier_add_images_of(const json_t *record, json_t *set);
void dossier_add_images(const json_t *dossier, json_t *set);
