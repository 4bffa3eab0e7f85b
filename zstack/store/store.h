/*
 * The store's engine: calls in, results out, and SQLite on threads of its own in between. It knows
 * nothing of pools or event loops. One thread of a process makes all of these calls, and none
 * blocks. Link with -lsqlite3.
 */
#pragma once

#include "abi/store.h"

#include <stdbool.h>
#include <stddef.h>
#include <sys/queue.h>

struct store;

struct store_request {
    /* Set these. The bytes need not make sense or hold still, but last until it is done. */
    const char *call; /* as abi/store.h lays it out */
    size_t call_size;
    _Atomic uint64_t deadline; /* CLOCK_MONOTONIC in ns, or 0. Past it, the call does not start */

    /* Once it is done. */
    int error;          /* 0 or -errno */
    const char *result; /* the value or the keys, if any, until store_release */
    size_t result_size;

    /* The engine's own. */
    struct store_header header;
    struct lane *lane;
    struct record *record; /* what it read, or what it wrote for the cache */
    uint64_t hash, ticket; /* for the cache */
    bool was_cached;       /* its key, when it was submitted */
    bool wants_sweep;      /* it left many expired entries behind */
    STAILQ_ENTRY(store_request) entry;
};

/* A descriptor that turns readable when requests are done, the same each time; or -errno. */
int store_events(void);
/*
 * After store_events, and format_prepare. It lasts as long as the process, and a path gives the
 * same one until that is closed. NULL without memory.
 */
struct store *store_open(const char *path);

/* Once for each store_open. The last has its file closed as soon as what is queued is done. */
void store_close(struct store *store);

/* Queues a request. Writes take effect in this order; a read sees all that are done by now. */
void store_submit(struct store *store, struct store_request *request);
/* Hands all that is queued to the threads, as one batch. */
void store_flush(void);
/* Clears the descriptor, and passes on each request that is done. A write is then on disk. */
void store_collect(void (*done)(struct store_request *request));
/* Lets go of the result of a request that is done. */
void store_release(struct store_request *request);
