#include "state/ledger.h"

#include "app/text.h"
#include "host/host.h"
#include "state/dossier.h"

#include <stdlib.h>

const struct format format_of_ledger = {
    .name = "state file",
    .id = 0x5355524e, /* "SURN" */
    .version = 1,
    .schema = "CREATE TABLE apps (name TEXT PRIMARY KEY NOT NULL, dossier TEXT NOT NULL)",
    .soundness = "SELECT NOT EXISTS (SELECT name FROM apps WHERE NOT json_valid(dossier))",
};

static sqlite3 *connection;
static char *path;

static bool fail(void)
{
    return text_complain("cannot use %s: %s", path, sqlite3_errmsg(connection));
}

bool ledger_open(const char *state)
{
    path = host_format("%s/" LEDGER_FILE, state);
    const char *fault = format_prepare(&format_of_ledger, path);
    if (fault)
        return text_complain("cannot use %s: %s", path, fault);
    return (!format_connect(path, SQLITE_OPEN_READWRITE, &connection) &&
            !sqlite3_exec(connection, "PRAGMA synchronous = FULL; PRAGMA secure_delete = ON", NULL,
                          NULL, NULL)) ||
           fail();
}

void ledger_close(void)
{
    sqlite3_close(connection);
    connection = NULL;
    free(path);
}

static int add_row(void *dossiers, int count, char **values, char **names)
{
    (void)count, (void)names;
    return json_object_set_new(dossiers, values[0], json_loads(values[1], 0, NULL));
}

json_t *ledger_read(void)
{
    json_t *dossiers = json_object();
    if (!sqlite3_exec(connection, "SELECT name, dossier FROM apps", add_row, dossiers, NULL))
        return dossiers;
    fail();
    json_decref(dossiers);
    return NULL;
}

bool ledger_write(const char *app, const json_t *dossier)
{
    json_t *lasting = dossier_lasting(dossier);
    char *text = lasting ? json_dumps(lasting, JSON_COMPACT) : NULL;
    /* One that is unchanged, as after `sure up`, costs no write. */
    const char *change = lasting ? "INSERT INTO apps VALUES (?1, ?2) ON CONFLICT DO UPDATE SET "
                                   "dossier = ?2 WHERE dossier != ?2"
                                 : "DELETE FROM apps WHERE name = ?1 AND ?2 IS NULL";
    sqlite3_stmt *statement = NULL;
    bool ok = (!sqlite3_prepare_v2(connection, change, -1, &statement, NULL) &&
               !sqlite3_bind_text(statement, 1, app, -1, SQLITE_STATIC) &&
               !sqlite3_bind_text(statement, 2, text, -1, SQLITE_STATIC) &&
               sqlite3_step(statement) == SQLITE_DONE) ||
              fail();
    sqlite3_finalize(statement);
    /* So that the file is whole without its log, and the log keeps no old secret. */
    if (ok && sqlite3_changes(connection))
        sqlite3_wal_checkpoint_v2(connection, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
    free(text);
    json_decref(lasting);
    return ok;
}
