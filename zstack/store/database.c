#include "store/database.h"

#include <err.h>
#include <errno.h>
#include <string.h>
#include <sys/param.h>

#define PAGE_BYTES 4096
#define SHORTEST_LOG 1000 /* pages */
#define LONGEST_LOG 4096
/*
 * With FULL, SQLite syncs the log before it shows a commit to any reader. The log keeps room for
 * its longest and two batches, as a sync costs more when the file grows. Deleted values may be
 * secrets, so their pages are zeroed.
 */
#define SETTINGS \
    "PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 50331648; PRAGMA secure_delete = ON"

static const char *const texts[SQL_STATEMENTS] = {
    [SQL_BEGIN_READ] = "BEGIN",
    [SQL_BEGIN_WRITE] = "BEGIN IMMEDIATE",
    [SQL_COMMIT] = "COMMIT",
    [SQL_GET] = ("SELECT value, expires FROM entries "
                 "WHERE key = ?1 AND (expires IS NULL OR expires > ?2)"),
    [SQL_LIST] = "SELECT key, expires <= ?2 FROM entries WHERE key >= ?1 ORDER BY key",
    [SQL_LIST_UNEXPIRED] = "SELECT key FROM entries WHERE key >= ?1 ORDER BY key",
    [SQL_FIND] = ("SELECT rowid, length(key) + length(value), expires <= ?2, "
                  "CASE WHEN ?3 IS NOT NULL THEN value = ?3 END FROM entries WHERE key = ?1"),
    [SQL_FIND_EXPIRED] =
        "SELECT rowid, length(key) + length(value) FROM entries WHERE expires <= ?",
    [SQL_INSERT] = "INSERT INTO entries (key, expires, value) VALUES (?1, ?2, ?3)",
    [SQL_UPDATE] = "UPDATE entries SET expires = ?2, value = ?3 WHERE rowid = ?1",
    [SQL_DELETE] = "DELETE FROM entries WHERE rowid = ?",
    [SQL_GET_USAGE] = "SELECT bytes FROM usage",
    [SQL_SET_USAGE] = "UPDATE usage SET bytes = ?",
};

static void fail(struct database *database, int cause, const char *reason)
{
    if (cause == ENOSPC || cause == EDQUOT)
        database->error = -ENOSPC;
    else
        database->error = cause == EMFILE || cause == ENOMEM || cause == EBUSY ? -EBUSY : -EIO;
    if (!database->is_logged)
        warnx("cannot use the store %s: %s", database->path, reason);
    database->is_logged = true;
}

static int cause_of(sqlite3 *connection)
{
    switch (sqlite3_errcode(connection)) {
    case SQLITE_FULL:
        return ENOSPC;
    case SQLITE_NOMEM:
        return ENOMEM;
    case SQLITE_BUSY:
        return EBUSY;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return sqlite3_system_errno(connection);
    default:
        return EIO;
    }
}

static void note_failure(struct database *database)
{
    fail(database, cause_of(database->connection), sqlite3_errmsg(database->connection));
}

/* It replaces SQLite's own checkpoints, which would come between a commit and its replies. */
static int on_commit(void *argument, sqlite3 *connection, const char *name, int log_pages)
{
    (void)connection, (void)name;
    struct database *database = argument;
    database->log_pages = log_pages;
    database->is_logged = false;
    return SQLITE_OK;
}

void database_close(struct database *database)
{
    for (int i = 0; i < SQL_STATEMENTS; i++)
        sqlite3_finalize(database->statements[i]);
    memset(database->statements, 0, sizeof database->statements);
    sqlite3_close(database->connection);
    database->connection = NULL;
}

static void connect_to_file(struct database *database)
{
    int code = format_connect(database->path, SQLITE_OPEN_READWRITE, &database->connection);
    if (!code)
        code = sqlite3_exec(database->connection, SETTINGS, NULL, NULL, NULL);
    for (int i = 0; !code && i < SQL_STATEMENTS; i++)
        code = sqlite3_prepare_v3(database->connection, texts[i], -1, SQLITE_PREPARE_PERSISTENT,
                                  &database->statements[i], NULL);
    if (code)
        note_failure(database);
    else if (!format_sync_log(database->path))
        fail(database, errno, strerror(errno));

    if (database->error)
        database_close(database);
    else
        sqlite3_wal_hook(database->connection, on_commit, database);
}

sqlite3_stmt *database_statement(struct database *database, enum statement which)
{
    sqlite3_clear_bindings(database->statements[which]);
    return database->statements[which];
}

bool database_step(struct database *database, sqlite3_stmt *statement)
{
    int code = database->error ? SQLITE_DONE : sqlite3_step(statement);
    if (code == SQLITE_ROW)
        return true;
    if (code != SQLITE_DONE)
        note_failure(database);
    sqlite3_reset(statement);
    return false;
}

bool database_begin(struct database *database, enum statement begin)
{
    database->error = 0;
    if (!database->connection)
        connect_to_file(database);
    database_step(database, database->statements[begin]);
    database->now = store_wall_ms();
    return !database->error;
}

int database_end(struct database *database)
{
    database_step(database, database->statements[SQL_COMMIT]);
    if (database->connection && !sqlite3_get_autocommit(database->connection))
        sqlite3_exec(database->connection, "ROLLBACK", NULL, NULL, NULL);
    return database->error;
}

/* RESTART waits out the reader's batch, or a reader that never rests would let the log grow. */
void database_checkpoint(struct database *database)
{
    if (!database->connection)
        return;
    if (sqlite3_wal_checkpoint_v2(database->connection, NULL, SQLITE_CHECKPOINT_RESTART, NULL,
                                  NULL))
        note_failure(database);
    else
        database->log_pages = 0;
    database->stuck_pages = database->log_pages;
}

/*
 * The log's length follows the store's size, so that a checkpoint finds pages that repeat or
 * adjoin. A backup can hold the log for long, and each try meanwhile would keep writes waiting.
 */
void database_tidy(struct database *database)
{
    int64_t pages = MIN(MAX(database->usage / PAGE_BYTES / 2, SHORTEST_LOG), LONGEST_LOG);
    if (database->log_pages >= database->stuck_pages + pages)
        database_checkpoint(database);
}
