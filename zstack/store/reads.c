/* Gets and lists. A batch shares one snapshot, which holds only what is on disk. */
#include "store/database.h"

#include <errno.h>
#include <string.h>

/* A list may pass over any number of expired keys, which only time shows. */
#define TIME_PER_BATCH 5000000 /* nanoseconds */
#define EXPIRED_WORTH_A_SWEEP 256

static int set_result(struct store_request *request, const struct call *call, const void *data,
                      size_t size)
{
    if ((size && !data) || !(request->record = record_new(call->key, call->key_size, data, size)))
        return -EBUSY;
    request->result = request->record->bytes;
    request->result_size = size;
    return 0;
}

static sqlite3_stmt *search(struct database *database, enum statement which, const char *key,
                            int size)
{
    sqlite3_stmt *statement = database_statement(database, which);
    sqlite3_bind_blob(statement, 1, key, size, SQLITE_STATIC);
    if (which != SQL_LIST_UNEXPIRED)
        sqlite3_bind_int64(statement, 2, database->now);
    return statement;
}

static int get(struct database *database, struct store_request *request, const struct call *call)
{
    sqlite3_stmt *row = search(database, SQL_GET, call->key, call->key_size);
    if (!database_step(database, row)) {
        if (!database->error && !set_result(request, call, NULL, 0))
            request->record->is_absent = true;
        return -ENOENT;
    }
    const void *value = sqlite3_column_blob(row, 0);
    int error = set_result(request, call, value, sqlite3_column_bytes(row, 0));
    if (!error)
        request->record->expires = sqlite3_column_int64(row, 1);
    sqlite3_reset(row);
    return error;
}

static bool holds_expired(struct database *database)
{
    sqlite3_stmt *row = database_statement(database, SQL_FIND_EXPIRED);
    sqlite3_bind_int64(row, 1, database->now);
    bool is_found = database_step(database, row);
    sqlite3_reset(row);
    return is_found;
}

static int list(struct database *database, struct store_request *request, const struct call *call)
{
    /* With its NUL, `after` is the least of all that follows it. */
    char after[STORE_MAX_KEY + 1], page[STORE_MAX_PAGE];
    memcpy(after, call->operand, call->operand_size);
    after[call->operand_size] = 0;
    /* The index of keys has no expiry, so to check that takes a second search for each key. */
    enum statement which = holds_expired(database) ? SQL_LIST : SQL_LIST_UNEXPIRED;
    sqlite3_stmt *row = strcmp(after, call->key) >= 0
                            ? search(database, which, after, call->operand_size + 1)
                            : search(database, which, call->key, call->key_size);
    size_t used = 0, expired = 0;
    while (database_step(database, row)) {
        const char *key = sqlite3_column_blob(row, 0);
        int size = sqlite3_column_bytes(row, 0);
        if (!key || size < call->key_size || memcmp(key, call->key, call->key_size) != 0 ||
            used + size >= sizeof page)
            break;
        if (which == SQL_LIST && sqlite3_column_int(row, 1)) {
            expired++;
            continue;
        }
        memcpy(page + used, key, size);
        used += size;
        page[used++] = 0;
    }
    sqlite3_reset(row);
    request->wants_sweep = expired >= EXPIRED_WORTH_A_SWEEP;
    return set_result(request, call, page, used);
}

static int answer(struct database *database, struct store_request *request)
{
    struct call call;
    int error = call_decode(request, &call);
    if (error)
        return error;
    return (request->header.operation == STORE_GET ? get : list)(database, request, &call);
}

void reads_run(struct database *database, struct request_queue *waiting, struct request_queue *done)
{
    database_begin(database, SQL_BEGIN_READ);
    size_t bytes = 0;
    uint64_t end = store_clock(CLOCK_MONOTONIC) + TIME_PER_BATCH;
    do {
        struct store_request *request = move_first(waiting, done);
        int error = database->error ? 0 : answer(database, request);
        request->error = database->error ? database->error : error;
        bytes += request->call_size + request->result_size;
        /* A bad page fails only the call that met it: the rest go in another batch. */
    } while (!STAILQ_EMPTY(waiting) && bytes < BYTES_PER_BATCH &&
             store_clock(CLOCK_MONOTONIC) < end && !database->error);
    database_end(database);
}
