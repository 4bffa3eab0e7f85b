/* A store's file. docs/store.md describes it; a change to it needs a new version. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#define FORMAT_APPLICATION_ID 0x53555245 /* "SURE" */
#define FORMAT_VERSION 1
#define FORMAT_ENTRY_OVERHEAD 64 /* what an entry counts in `usage`, beyond its key and value */

/* Opens a file that is there. Returns SQLite's code; close *connection even on failure. */
int format_connect(const char *path, int flags, sqlite3 **connection);
/* Makes durable what a process wrote just before it was killed. On failure, errno says why. */
bool format_sync_log(const char *path);
