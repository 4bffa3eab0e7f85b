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

static void two_domains_that_crash_by_turns_hold_up_no_third(void **state)
{
    (void)state;
    struct rate a, b, modest;
    crash("a", &a);
    crash("b", &b);
    crash("modest", &modest);
    crash("modest", &modest);
    for (size_t turn = 0; turn < 6; turn++) {
        while (!served[turn])
            ev_run(EV_DEFAULT, EVRUN_ONCE);
        if (served[turn] == 'a')
            crash("a", &a);
        if (served[turn] == 'b')
            crash("b", &b);
    }
    assert_string_equal(served, "abmmab");
}

static void the_longest_backlog_makes_room_in_a_full_queue(void **state)
{
    (void)state;
    struct rate a, b, c, d, modest;
    for (int i = 0; i < 10; i++)
        crash("a", &a);
    for (int i = 0; i < 7; i++)
        crash("b", &b), crash("c", &c), crash("d", &d);
    crash("b", &b);
    assert_string_equal(refused, "");
    crash("modest", &modest);
    crash("a", &a);
    assert_string_equal(refused, "aa");
    ev_run(EV_DEFAULT, 0);
    assert_int_equal(strlen(served), 32);
    assert_memory_equal(served, "aabcdm", 6);
}

static int forget(void **state)
{
    (void)state;
    backtrace_cancel_all();
    memset(refused, 0, sizeof refused);
    memset(served, 0, sizeof served);
    return 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(a_domain_with_a_backlog_takes_no_others_turn, forget),
        cmocka_unit_test_teardown(two_domains_that_crash_by_turns_hold_up_no_third, forget),
        cmocka_unit_test_teardown(the_longest_backlog_makes_room_in_a_full_queue, forget),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
