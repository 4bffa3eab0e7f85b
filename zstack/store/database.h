/* Inside the engine: a connection to a store's file, and what runs on it. One thread at a time. */
#pragma once

#include "contract/store_format.h"
#include "store/cache.h"
#include "store/store.h"

#include <time.h>

/* A batch ends after about this much, so that other stores get their turn. */
#define BYTES_PER_BATCH (16UL * 1024 * 1024)

STAILQ_HEAD(request_queue, store_request);

enum statement {
    SQL_BEGIN_READ,
    SQL_BEGIN_WRITE,
    SQL_COMMIT,
    SQL_GET,
    SQL_LIST,
    SQL_LIST_UNEXPIRED,
    SQL_FIND,
    SQL_FIND_EXPIRED,
    SQL_INSERT,
    SQL_UPDATE,
    SQL_DELETE,
    SQL_GET_USAGE,
    SQL_SET_USAGE,
    SQL_STATEMENTS,
};

struct database {
    const char *path;
    sqlite3 *connection; /* NULL until it is first used */
    sqlite3_stmt *statements[SQL_STATEMENTS];
    int error;                  /* the transaction's first failure, after which no statement runs */
    bool is_logged;             /* whether the latest run of failures has been */
    int log_pages, stuck_pages; /* now, and when a checkpoint last failed */
    int64_t usage;              /* as the latest write found or left it */
    int64_t now;                /* when the transaction began, in ms since 1970 */
};

struct call {
    char key[STORE_MAX_KEY + 1]; /* a private copy */
    const char *operand, *value;
    int key_size, operand_size, value_size;
};

/* database.c */

/* Returns whether it has begun. Either way, database_end follows. */
bool database_begin(struct database *database, enum statement begin);
/* Commits, or after a failure rolls back. Returns 0 or -errno. */
int database_end(struct database *database);
/* A statement that is ready for its parameters. */
sqlite3_stmt *database_statement(struct database *database, enum statement which);
/* Returns whether there is a row. Reset the statement once done with a row. */
bool database_step(struct database *database, sqlite3_stmt *statement);
/* Moves the log into the file, so that it can be written from its start again. */
void database_checkpoint(struct database *database);
/* Does so if the log has grown long. */
void database_tidy(struct database *database);
void database_close(struct database *database);

/* call.c. These return 0, or -errno for a call that is not to run. */

int call_read_header(struct store_request *request);
int call_decode(const struct store_request *request, struct call *call);

static inline const char *call_key(const struct store_request *request)
{
    return request->call + sizeof request->header;
}

/*
 * reads.c and writes.c. Each moves one batch from the front of `waiting` to `done`. A write with no
 * call only sweeps expired entries away.
 */

void reads_run(struct database *database, struct request_queue *waiting,
               struct request_queue *done);
void writes_run(struct database *database, struct request_queue *waiting,
                struct request_queue *done);

static inline struct store_request *move_first(struct request_queue *from, struct request_queue *to)
{
    struct store_request *request = STAILQ_FIRST(from);
    STAILQ_REMOVE_HEAD(from, entry);
    STAILQ_INSERT_TAIL(to, request, entry);
    return request;
}

static inline uint64_t store_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * 1000000000UL + now.tv_nsec;
}

static inline int64_t store_wall_ms(void)
{
    return (int64_t)(store_clock(CLOCK_REALTIME) / 1000000);
}
