/*
 * SQLite writes each page of its log with two system calls. This layer over its files joins a
 * transaction's neighbouring writes, and makes them before anything else is done to the log. Nobody
 * else looks at those bytes before the commit's sync.
 */
#pragma once

#include <sqlite3.h>

struct gathered {
    sqlite3_file *log;
    sqlite3_int64 offset;
    int size;
    char bytes[128 * 1024 - 1]; /* the most that SQLite's own layer takes at once */
};

/* Once, before any connection is opened. */
void gather_install(void);
/* Around a transaction, on its thread. What is left at the end was rolled back, and is dropped. */
void gather_begin(struct gathered *room);
void gather_end(void);
