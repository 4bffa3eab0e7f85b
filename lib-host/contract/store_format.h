/* An SQLite file with a format version: a store's, or the node's own. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

struct format {
    const char *name;
    int id, version;
    const char *schema;
    const char *soundness; /* a query that is true of a whole file */
};

/* docs/store.md describes it; a change to it needs a new version. */
extern const struct format format_of_store;
#define FORMAT_ENTRY_OVERHEAD 64 /* what an entry counts in `usage`, beyond its key and value */

/*
 * Makes the file if there is none, and otherwise checks it and leaves it as it is. Returns NULL, or
 * why it cannot be used, in text that lasts until the next call.
 */
const char *format_prepare(const struct format *format, const char *path);
/* Opens a file that is there. Returns SQLite's code; close *connection even on failure. */
int format_connect(const char *path, int flags, sqlite3 **connection);
/* Makes durable what a process wrote just before it was killed. On failure, errno says why. */
bool format_sync_log(const char *path);
