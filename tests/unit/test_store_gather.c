#include "store/gather.h"

#include <fcntl.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <cmocka.h>

#define log_test(test) cmocka_unit_test_setup_teardown(test, open_log, close_log)
#define OFFSET 100000 /* past all that SQLite has logged */

static char path[64];
static sqlite3 *connection;
static sqlite3_file *log_file;
static struct gathered room;

static int open_log(void **state)
{
    (void)state;
    snprintf(path, sizeof path, "/tmp/sure-gather-XXXXXX");
    close(mkstemp(path));
    sqlite3_open(path, &connection);
    sqlite3_exec(connection, "PRAGMA synchronous = OFF; PRAGMA journal_mode = WAL", 0, 0, 0);
    int code = sqlite3_exec(connection, "CREATE TABLE t (x)", 0, 0, 0);
    sqlite3_file_control(connection, "main", SQLITE_FCNTL_JOURNAL_POINTER, &log_file);
    gather_begin(&room);
    log_file->pMethods->xWrite(log_file, "ab", 2, OFFSET);
    log_file->pMethods->xWrite(log_file, "c", 1, OFFSET + 2);
    return code;
}

static int close_log(void **state)
{
    (void)state;
    gather_end();
    sqlite3_close(connection);
    return unlink(path);
}

static void assert_file_has(const char *expected)
{
    char name[sizeof path + 4], found[4] = "";
    snprintf(name, sizeof name, "%s-wal", path);
    int file = open(name, O_RDONLY);
    assert_true(pread(file, found, 3, OFFSET) >= 0);
    close(file);
    assert_string_equal(found, expected);
}

static void writes_wait_for_the_sync(void **state)
{
    (void)state;
    assert_file_has("");
    assert_int_equal(log_file->pMethods->xSync(log_file, SQLITE_SYNC_NORMAL), SQLITE_OK);
    assert_file_has("abc");
}

static void a_read_sees_the_latest_write(void **state)
{
    (void)state;
    char found[4] = "";
    log_file->pMethods->xWrite(log_file, "B", 1, OFFSET + 1);
    assert_int_equal(log_file->pMethods->xRead(log_file, found, 3, OFFSET), SQLITE_OK);
    assert_string_equal(found, "aBc");
}

static void what_was_rolled_back_is_never_written(void **state)
{
    (void)state;
    gather_end();
    gather_begin(&room);
    assert_int_equal(log_file->pMethods->xSync(log_file, SQLITE_SYNC_NORMAL), SQLITE_OK);
    assert_file_has("");
}

int main(void)
{
    gather_install();
    const struct CMUnitTest tests[] = {
        log_test(writes_wait_for_the_sync),
        log_test(a_read_sees_the_latest_write),
        log_test(what_was_rolled_back_is_never_written),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
