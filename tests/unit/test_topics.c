#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "abi/topic.h"
#include "app/cron.h"

static void filters_match_as_in_mqtt(void **state)
{
    (void)state;
    static const char *const matching[][2] = {
        {"#", "a/b"},  {"a/#", "a"},       {"a/#", "a/"},    {"+", "a"},   {"+/+", "/a"},
        {"a/+", "a/"}, {"a/+/c", "a/b/c"}, {"a/+/#", "a/b"}, {"/+", "/a"}, {"é/+", "é/x y"},
    };
    static const char *const others[][2] = {
        {"a", "ab"},   {"ab", "a"},    {"a/+", "a"}, {"+", "/a"}, {"a/+", "a/b/c"},
        {"a/#", "ab"}, {"a/b/#", "a"}, {"A", "a"},   {"a/", "a"}, {"a", "a/"},
    };
    for (size_t i = 0; i < sizeof matching / sizeof *matching; i++)
        assert_true(topic_matches(matching[i][0], matching[i][1]));
    for (size_t i = 0; i < sizeof others / sizeof *others; i++)
        assert_false(topic_matches(others[i][0], others[i][1]));
}

static void assert_next(const char *line, const char *after, const char *expected)
{
    struct cron cron;
    struct tm parts = {0};
    assert_null(cron_parse(&cron, line));
    strptime(after, "%F %R", &parts);
    time_t next = cron_next(&cron, timegm(&parts));
    char text[32];
    strftime(text, sizeof text, "%F %R", gmtime(&next));
    assert_string_equal(text, expected);
}

/* 1 January 2027 is a Friday. */
static void cron_lines_mean_what_crontab_says(void **state)
{
    (void)state;
    assert_next("* * * * *", "2027-01-01 00:00", "2027-01-01 00:01");
    assert_next("*/20 9-17 * * MON-fri", "2027-01-01 17:40", "2027-01-04 09:00");
    assert_next("5,10-30/10\t0  * * *", "2027-01-01 00:10", "2027-01-01 00:20");
    assert_next("0 0 * * 7", "2027-01-01 00:00", "2027-01-03 00:00");
    assert_next("0 0 15 * tue", "2027-01-01 00:00", "2027-01-05 00:00");
    assert_next("0 0 */2 * mon", "2027-01-01 00:00", "2027-01-11 00:00");
    assert_next("0 0 29 feb *", "2027-01-01 00:00", "2028-02-29 00:00");
    assert_next("@monthly", "2027-12-31 23:59", "2028-01-01 00:00");
}

static void malformed_lines_are_refused(void **state)
{
    (void)state;
    static const char *const lines[] = {"* * * *",        "*/0 * * * *", "5/2 * * * *",
                                        "9-3 * * * *",    "1, * * * *",  "* * 0 * *",
                                        "* * * * monday", "-1 * * * *",  "@reboot"};
    struct cron cron;
    for (size_t i = 0; i < sizeof lines / sizeof *lines; i++)
        assert_non_null(cron_parse(&cron, lines[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(filters_match_as_in_mqtt),
        cmocka_unit_test(cron_lines_mean_what_crontab_says),
        cmocka_unit_test(malformed_lines_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
