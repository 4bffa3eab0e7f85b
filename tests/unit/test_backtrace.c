/* Whose backtraces are made, and in what order. The test stands in for the log and the child. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "abi/crash.h"
#include "node/backtrace.h"
#include "node/child.h"

static char refused[64], served[64]; /* the first letters of logs' names */

void log_open_copy(struct log *copy, const struct log *log)
{
    *copy = *log;
}

void log_close(struct log *log)
{
    (void)log;
}

void log_note(struct log *log, const char *format, ...)
{
    char *list = strstr(format, "too many") ? refused : served;
    list[strlen(list)] = log->name[0];
}

int child_start(struct child *child, const struct child_plan *plan)
{
    (void)child, (void)plan;
    return -ENOENT;
}

void child_kill(struct child *child)
{
    (void)child;
}

static void crash(char *name, struct rate *domain)
{
    static struct sure_cell cell;
    CRASH_FIELD(&cell.seat, magic) = CRASH_MAGIC;
    *domain = (struct rate){0}; /* as if it had waited its time */
    backtrace_request(&(struct log){.name = name}, domain, &cell.seat, "/dev/null");
}

static void a_domain_with_a_backlog_takes_no_others_turn(void **state)
{
    (void)state;
    struct rate greedy, modest;
    for (int i = 0; i < 12; i++)
        crash("greedy", &greedy);
    crash("modest", &modest);
    crash("modest", &modest);
    ev_run(EV_DEFAULT, 0);
    assert_string_equal(refused, "gg");
    assert_string_equal(served, "ggmgmggggggg");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_domain_with_a_backlog_takes_no_others_turn),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
