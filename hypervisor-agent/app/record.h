/*
 * A built app and its placement as JSON: how a command hands it to the node, and how the node
 * stores it. Stored records outlive releases, so a key never changes its meaning, and one that is
 * missing reads as zero.
 */
#pragma once

#include "app/app.h"

#include <jansson.h>

/* What the operator chose for an app. */
struct placement {
    char *domain; /* NULL for one of its own */
    bool trusted;
    uint64_t max_memory, max_instances; /* of its domain; 0 for the node's own limits */
};

json_t *record_from_app(const struct app *app, const struct placement *placement);
/* False if it makes no sense. Either way, the caller frees the app and the placement's domain. */
bool record_to_app(const json_t *record, struct app *app, struct placement *placement);

#define RECORD_APP "app"
#define RECORD_FUNCTIONS "functions"
#define RECORD_IMAGE "image" /* a path on its way to the node, and then a hash */
#define RECORD_SECRETS "secrets"
#define RECORD_EXPORT_SECRET "export_secret"

/* JSON holds only UTF-8, so paths and secrets have % escapes. The caller frees what these return.
 */
char *record_escape(const char *path);
char *record_unescape(const char *text);
