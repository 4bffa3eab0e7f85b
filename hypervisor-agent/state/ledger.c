#include "state/ledger.h"

#include "app/record.h"
#include "app/text.h"
#include "host/host.h"

#include <stdlib.h>

#define KEPT_VERSIONS "10"

const struct format format_of_ledger = {
    .name = "state file",
    .id = 0x5355524e, /* "SURN" */
    .version = 1,
    .schema =
        "CREATE TABLE versions (app TEXT NOT NULL, number INTEGER NOT NULL,"
        " rank INTEGER NOT NULL, record TEXT NOT NULL, PRIMARY KEY (app, number));"
        "CREATE TABLE secrets (app TEXT NOT NULL, name TEXT NOT NULL, value TEXT NOT NULL,"
        " PRIMARY KEY (app, name));"
        "CREATE TABLE bounds (app TEXT NOT NULL, function TEXT NOT NULL, min INTEGER NOT NULL,"
        " max INTEGER NOT NULL, PRIMARY KEY (app, function))",
    .soundness =
        "SELECT NOT EXISTS (SELECT app, number, rank FROM versions WHERE NOT json_valid(record))"
        " AND NOT EXISTS (SELECT name, value, function, min, max FROM secrets, bounds LIMIT 0)",
};

static const char setup[] =
    "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
    "CREATE TEMP TABLE passing AS SELECT * FROM versions LIMIT 0;"
    "CREATE INDEX passing_by_app ON passing (app, number);"
    "CREATE TEMP VIEW history AS SELECT * FROM versions UNION ALL SELECT * FROM passing";

static sqlite3 *connection;
static char *path;

static bool fail(void)
{
    return text_complain("cannot use %s: %s", path, sqlite3_errmsg(connection));
}

static json_t *column(sqlite3_stmt *statement, int index)
{
    if (sqlite3_column_type(statement, index) == SQLITE_INTEGER)
        return json_integer(sqlite3_column_int64(statement, index));
    /* A secret need not be UTF-8. */
    const char *text = (const char *)sqlite3_column_text(statement, index);
    return json_string_nocheck(text ? text : "");
}

static json_t *row(sqlite3_stmt *statement)
{
    if (sqlite3_column_count(statement) == 1)
        return column(statement, 0);
    json_t *values = json_array();
    for (int i = 0; i < sqlite3_column_count(statement); i++)
        json_array_append_new(values, column(statement, i));
    return values;
}

/* Runs statements that share their parameters, and returns all their rows. */
static json_t *run(const char *script, const char *const parameters[3])
{
    json_t *rows = json_array();
    for (sqlite3_stmt *statement; *script;) {
        int code = sqlite3_prepare_v2(connection, script, -1, &statement, &script);
        for (int i = 0; !code && i < sqlite3_bind_parameter_count(statement); i++)
            code = sqlite3_bind_text(statement, i + 1, parameters[i], -1, SQLITE_STATIC);
        while (!code && sqlite3_step(statement) == SQLITE_ROW)
            json_array_append_new(rows, row(statement));
        if (code || sqlite3_finalize(statement)) {
            fail();
            json_decref(rows);
            return NULL;
        }
    }
    return rows;
}

#define QUERY(script, ...) run(script, (const char *[3]){__VA_ARGS__})

static bool transact(const char *script, const char *const parameters[3])
{
    json_t *rows = run(script, parameters);
    bool ok = rows;
    json_decref(rows);
    if (!sqlite3_get_autocommit(connection))
        sqlite3_exec(connection, "ROLLBACK", NULL, NULL, NULL);
    /* So that the file is whole without its log, and the log keeps no old secret. */
    sqlite3_wal_checkpoint_v2(connection, "main", SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    return ok;
}

#define CHANGE(script, ...) transact("BEGIN;" script ";COMMIT", (const char *[3]){__VA_ARGS__})

bool ledger_open(const char *state)
{
    path = host_format("%s/" LEDGER_FILE, state);
    const char *fault = format_prepare(&format_of_ledger, path);
    if (fault)
        return text_complain("cannot use %s: %s", path, fault);
    return (!format_connect(path, SQLITE_OPEN_READWRITE, &connection) &&
            !sqlite3_exec(connection, setup, NULL, NULL, NULL)) ||
           fail();
}

void ledger_close(void)
{
    sqlite3_close(connection);
    connection = NULL;
    free(path);
}

json_t *ledger_apps(void)
{
    return QUERY("SELECT app FROM versions GROUP BY app ORDER BY min(rank)", NULL);
}

json_t *ledger_versions(const char *app)
{
    return QUERY("SELECT number, record FROM history WHERE app = ?1 ORDER BY number DESC", app);
}

#define ADD_TO(table)                                                                            \
    "INSERT INTO " table                                                                         \
    " SELECT ?1, (SELECT coalesce(max(number), 0) + 1 FROM history WHERE app = ?1),"             \
    " (SELECT coalesce((SELECT min(rank) FROM versions WHERE app = ?1), max(rank) + 1, 1) FROM " \
    "versions), ?2;"                                                                             \
    "DELETE FROM " table " WHERE app = ?1 AND number NOT IN"                                     \
    " (SELECT number FROM " table " WHERE app = ?1 ORDER BY number DESC LIMIT " KEPT_VERSIONS ")"

int64_t ledger_add(const char *app, const json_t *record, bool lasting)
{
    json_t *before = QUERY("SELECT coalesce(max(number), 0) FROM history WHERE app = ?1", app);
    char *text = json_dumps(record, JSON_COMPACT);
    bool ok = before && (lasting ? CHANGE(ADD_TO("versions"), app, text)
                                 : CHANGE(ADD_TO("passing"), app, text));
    int64_t number = ok ? json_integer_value(json_array_get(before, 0)) + 1 : 0;
    free(text);
    json_decref(before);
    return number;
}

bool ledger_drop_newest(const char *app)
{
    return CHANGE("CREATE TEMP TABLE newest AS SELECT max(number) FROM history WHERE app = ?1;"
                  "DELETE FROM versions WHERE app = ?1 AND number IN newest;"
                  "DELETE FROM passing WHERE app = ?1 AND number IN newest; DROP TABLE newest",
                  app);
}

bool ledger_remove(const char *app, bool with_secrets)
{
    return CHANGE("DELETE FROM versions WHERE app = ?1; DELETE FROM passing WHERE app = ?1;"
                  "DELETE FROM bounds WHERE app = ?1; DELETE FROM secrets WHERE app = ?2",
                  app, with_secrets ? app : NULL);
}

json_t *ledger_images(void)
{
    return QUERY("SELECT DISTINCT value ->> '" RECORD_IMAGE
                 "' FROM history, json_each(record, '$." RECORD_FUNCTIONS "')"
                 " WHERE value ->> '" RECORD_IMAGE "' NOT NULL",
                 NULL);
}

/* Each row's first value is its key, and the rest, or the only other, its value. */
static json_t *by_name(json_t *rows)
{
    json_t *object = rows ? json_object() : NULL;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        json_t *values = json_array_get(rows, i);
        json_t *value = json_array_size(values) > 2 ? values : json_array_get(values, 1);
        json_object_set(object, json_string_value(json_array_get(values, 0)), value);
        json_array_remove(values, 0);
    }
    json_decref(rows);
    return object;
}

json_t *ledger_secrets(const char *app)
{
    return by_name(QUERY("SELECT name, value FROM secrets WHERE app = ?1 ORDER BY name", app));
}

bool ledger_set_secret(const char *app, const char *name, const char *value)
{
    return value ? CHANGE("REPLACE INTO secrets VALUES (?1, ?2, ?3)", app, name, value)
                 : CHANGE("DELETE FROM secrets WHERE app = ?1 AND name = ?2", app, name);
}

json_t *ledger_bounds(const char *app)
{
    return by_name(QUERY("SELECT function, min, max FROM bounds WHERE app = ?1", app));
}

bool ledger_set_bounds(const char *app, const char *function, const json_t *bounds)
{
    if (!bounds)
        return CHANGE("DELETE FROM bounds WHERE app = ?1 AND function = ?2", app, function);
    char *text = json_dumps(bounds, JSON_COMPACT);
    bool ok =
        CHANGE("REPLACE INTO bounds VALUES (?1, ?2, ?3 ->> 0, ?3 ->> 1)", app, function, text);
    free(text);
    return ok;
}
