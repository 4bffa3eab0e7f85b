/* Puts and deletes. A batch is one transaction and one fsync, and nobody hears of it before that.
 */
#include "store/database.h"

#include "config.h"
#include "store/gather.h"

#include <errno.h>

#define QUOTA (CONFIG_SURE_STORE_QUOTA_MIB * 1024L * 1024)
/* More than a write can add, so that expired entries never pile up in a store that is in use. */
#define SWEPT_PER_WRITE 4
#define SWEPT_PER_SWEEP 4096

struct entry {
    int64_t row, bytes; /* without a row, no bytes */
    bool is_live, is_equal;
};

struct batch {
    struct database *database;
    int64_t usage;
};

static struct entry entry_at(sqlite3_stmt *row)
{
    return (struct entry){.row = sqlite3_column_int64(row, 0),
                          .bytes = sqlite3_column_int64(row, 1) + FORMAT_ENTRY_OVERHEAD};
}

static void remove_entry(struct batch *batch, struct entry entry)
{
    sqlite3_stmt *statement = database_statement(batch->database, SQL_DELETE);
    sqlite3_bind_int64(statement, 1, entry.row);
    database_step(batch->database, statement);
    batch->usage -= entry.bytes;
}

static bool remove_one_expired(struct batch *batch)
{
    sqlite3_stmt *row = database_statement(batch->database, SQL_FIND_EXPIRED);
    sqlite3_bind_int64(row, 1, batch->database->now);
    if (!database_step(batch->database, row))
        return false;
    struct entry entry = entry_at(row);
    sqlite3_reset(row);
    remove_entry(batch, entry);
    return true;
}

/* Removes the key's entry if it has expired. */
static struct entry find(struct batch *batch, const struct call *call, bool compare)
{
    sqlite3_stmt *row = database_statement(batch->database, SQL_FIND);
    sqlite3_bind_blob(row, 1, call->key, call->key_size, SQLITE_STATIC);
    sqlite3_bind_int64(row, 2, batch->database->now);
    if (compare)
        sqlite3_bind_blob(row, 3, call->operand, call->operand_size, SQLITE_STATIC);
    if (!database_step(batch->database, row))
        return (struct entry){0};
    struct entry entry = entry_at(row);
    entry.is_live = !sqlite3_column_int(row, 2);
    entry.is_equal = sqlite3_column_int(row, 3);
    sqlite3_reset(row);
    if (entry.is_live)
        return entry;
    remove_entry(batch, entry);
    return (struct entry){0};
}

static int put(struct batch *batch, const struct call *call, struct entry old, int64_t expires)
{
    int64_t growth = call->key_size + call->value_size + FORMAT_ENTRY_OVERHEAD - old.bytes;
    while (growth > 0 && batch->usage + growth > QUOTA)
        if (!remove_one_expired(batch))
            return -ENOSPC;

    struct database *database = batch->database;
    sqlite3_stmt *statement = database_statement(database, old.is_live ? SQL_UPDATE : SQL_INSERT);
    if (old.is_live)
        sqlite3_bind_int64(statement, 1, old.row);
    else
        sqlite3_bind_blob(statement, 1, call->key, call->key_size, SQLITE_STATIC);
    if (expires)
        sqlite3_bind_int64(statement, 2, expires);
    sqlite3_bind_blob(statement, 3, call->value, call->value_size, SQLITE_STATIC);
    database_step(database, statement);
    batch->usage += growth;
    return 0;
}

/* Makes the cache's next record of the key. The file gets the same copy, which cannot change. */
static void copy_for_cache(struct store_request *request, struct call *call, int64_t expires)
{
    bool is_put = request->header.operation == STORE_PUT;
    request->record =
        record_new(call->key, call->key_size, call->value, is_put ? call->value_size : 0);
    if (!request->record)
        return;
    request->record->is_absent = !is_put;
    request->record->expires = expires;
    call->value = request->record->bytes;
}

static int apply(struct batch *batch, struct store_request *request)
{
    const struct store_header *header = &request->header;
    struct call call;
    int error = call_decode(request, &call);
    if (error)
        return error;
    struct entry old = find(batch, &call, header->condition == STORE_IF_EQUAL);
    if ((header->condition == STORE_IF_ABSENT && old.is_live) ||
        (header->condition == STORE_IF_EQUAL && !old.is_equal))
        return -EAGAIN;
    int64_t expires = header->ttl_seconds ? batch->database->now + header->ttl_seconds * 1000L : 0;
    if (request->was_cached)
        copy_for_cache(request, &call, expires);
    if (header->operation == STORE_PUT)
        return put(batch, &call, old, expires);
    if (old.is_live)
        remove_entry(batch, old);
    return 0;
}

/* Returns whether more may be left. */
static bool sweep(struct batch *batch, size_t most)
{
    for (int64_t least = batch->usage - (int64_t)BYTES_PER_BATCH; most-- && batch->usage > least;)
        if (!remove_one_expired(batch))
            return false;
    return true;
}

static void apply_all(struct database *database, struct request_queue *requests)
{
    sqlite3_stmt *statement = database_statement(database, SQL_GET_USAGE);
    int64_t before = database_step(database, statement) ? sqlite3_column_int64(statement, 0) : 0;
    sqlite3_reset(statement);

    struct batch batch = {database, before};
    struct store_request *request;
    size_t to_sweep = 0;
    STAILQ_FOREACH (request, requests, entry) {
        record_release(request->record); /* from a try that found the disk full */
        request->record = NULL;
        request->error = request->call ? apply(&batch, request) : 0;
        request->wants_sweep = !request->call && sweep(&batch, SWEPT_PER_SWEEP);
        to_sweep += SWEPT_PER_WRITE;
    }
    sweep(&batch, to_sweep);
    database->usage = batch.usage;

    if (batch.usage != before) {
        statement = database_statement(database, SQL_SET_USAGE);
        sqlite3_bind_int64(statement, 1, batch.usage);
        database_step(database, statement);
    }
}

/* If it fails, so does every request, for a refusal too may rest on what was undone. */
static int commit(struct database *database, struct request_queue *requests)
{
    struct gathered room;
    gather_begin(&room);
    if (database_begin(database, SQL_BEGIN_WRITE))
        apply_all(database, requests);
    int error = database_end(database);
    gather_end();
    for (struct store_request *r = STAILQ_FIRST(requests); error && r; r = STAILQ_NEXT(r, entry))
        r->error = error;
    return error;
}

/* On a full disk the log can use its own space again, and a large write must not sink a delete. */
static void commit_singly(struct database *database, struct request_queue *requests,
                          struct request_queue *done)
{
    database_checkpoint(database);
    while (!STAILQ_EMPTY(requests)) {
        struct request_queue one = STAILQ_HEAD_INITIALIZER(one);
        move_first(requests, &one);
        commit(database, &one);
        STAILQ_CONCAT(done, &one);
    }
}

void writes_run(struct database *database, struct request_queue *waiting,
                struct request_queue *done)
{
    struct request_queue requests = STAILQ_HEAD_INITIALIZER(requests);
    for (size_t bytes = 0; !STAILQ_EMPTY(waiting) && bytes < BYTES_PER_BATCH;)
        bytes += move_first(waiting, &requests)->call_size;
    if (commit(database, &requests) == -ENOSPC)
        commit_singly(database, &requests, done);
    STAILQ_CONCAT(done, &requests);
}
