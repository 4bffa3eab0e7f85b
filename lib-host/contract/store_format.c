#include "contract/store_format.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define LOCK_PATIENCE_MS 2000

struct path {
    char text[PATH_MAX];
};

static struct path with_suffix(const char *path, const char *suffix)
{
    struct path result;
    snprintf(result.text, sizeof result.text, "%s%s", path, suffix);
    return result;
}

/* Never for a database that is open: closing any descriptor of a file drops SQLite's locks. */
static bool sync_file(const char *path, int flags)
{
    int file = open(path, O_RDONLY | O_CLOEXEC | flags, 0600);
    bool ok = file >= 0 && fsync(file) == 0;
    if (file >= 0)
        close(file);
    return ok;
}

int format_connect(const char *path, int flags, sqlite3 **connection)
{
    int code = sqlite3_open_v2(path, connection, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (code != SQLITE_OK)
        return code;
    sqlite3_db_config(*connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    return sqlite3_busy_timeout(*connection, LOCK_PATIENCE_MS);
}

__attribute__((format(printf, 1, 2))) static const char *say(const char *format, ...)
{
    static char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return text;
}

static const char *explain(sqlite3 *connection)
{
    int code = sqlite3_errcode(connection);
    bool is_damage = code == SQLITE_CORRUPT || code == SQLITE_NOTADB || code == SQLITE_ERROR;
    return say(is_damage ? "it is damaged (%s); restore it from a backup" : "%s",
               sqlite3_errmsg(connection));
}

/* Under another name until it is whole, so a file that is empty or cut short is never a new one. */
static const char *create(const struct format *format, const char *path)
{
    struct stat log;
    if (stat(with_suffix(path, "-wal").text, &log) == 0 && log.st_size)
        return "it is missing, but its -wal file is there; restore the one or remove the other";
    struct path draft = with_suffix(path, ".new"), folder = with_suffix(path, "");
    unlink(draft.text);
    if (!sync_file(draft.text, O_CREAT | O_EXCL))
        return strerror(errno);

    sqlite3 *connection;
    const char *fault = NULL;
    char *script = sqlite3_mprintf(
        "PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; %s;"
        "PRAGMA application_id = %d; PRAGMA user_version = %d; PRAGMA journal_mode = WAL",
        format->schema, format->id, format->version);
    if (sqlite3_open(draft.text, &connection) || !script ||
        sqlite3_exec(connection, script, NULL, NULL, NULL))
        fault = explain(connection);
    sqlite3_close(connection);
    sqlite3_free(script);
    if (!fault && (!sync_file(draft.text, 0) || rename(draft.text, path) < 0 ||
                   !sync_file(dirname(folder.text), 0) || !sync_file(dirname(folder.text), 0)))
        fault = strerror(errno); /* the folder may be new too, hence its parent */
    return fault;
}

static bool ask(sqlite3 *connection, const char *question, int *answer)
{
    sqlite3_stmt *statement;
    if (sqlite3_prepare_v2(connection, question, -1, &statement, NULL))
        return false;
    *answer = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int(statement, 0) : 0;
    return sqlite3_finalize(statement) == SQLITE_OK;
}

static const char *check(const struct format *format, sqlite3 *connection)
{
    int id, version, is_sound;
    if (!ask(connection, "PRAGMA application_id", &id) ||
        !ask(connection, "PRAGMA user_version", &version))
        return explain(connection);
    if (id != format->id || version < 1)
        return say("it is not a SURE %s; restore it from a backup, or move it away", format->name);
    if (version > format->version)
        return say("its format is version %d, and this SURE knows up to %d; use a newer SURE",
                   version, format->version);
    if (!ask(connection, "SELECT quick_check = 'ok' FROM pragma_quick_check", &is_sound) ||
        (is_sound && !ask(connection, format->soundness, &is_sound)))
        return explain(connection);
    return is_sound ? NULL : "it is damaged (its pages are inconsistent); restore it from a backup";
}

const char *format_prepare(const struct format *format, const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return errno == ENOENT ? create(format, path) : strerror(errno);
    if (!status.st_size) /* SQLite would take it for a new one, and delete its log */
        return "it is damaged (it is empty); restore it from a backup";
    sqlite3 *connection;
    const char *fault = format_connect(path, SQLITE_OPEN_READONLY, &connection)
                            ? explain(connection)
                            : check(format, connection);
    sqlite3_close(connection);
    return fault;
}

bool format_sync_log(const char *path)
{
    return sync_file(with_suffix(path, "-wal").text, 0) || errno == ENOENT;
}
