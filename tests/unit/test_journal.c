/* Which entries the agent believes. The test stands in for the collector. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "node/monitoring/journal.h"
#include "node/monitoring/otlp.h"

static size_t span_count;
static struct otlp_span last_span;

bool otlp_add(const struct otlp_span *span)
{
    span_count++;
    last_span = *span;
    return true;
}

bool otlp_open(const char *url)
{
    return !url;
}

void otlp_close(void)
{
}

struct otlp_counts otlp_counts(void)
{
    return (struct otlp_counts){.exported = span_count};
}

static void hear_of_call(struct subject *from, struct subject *to)
{
    struct app_function spec = {0};
    struct app app = {.function_count = 1};
    struct function callee = {.program.spec = &spec, .subject = to}, *targets[] = {&callee};
    struct function caller = {.program.app = &app, .targets = targets, .subject = from};
    struct sure_entry entry = {.uses = SURE_ENTRY_SPAN};
    assert_true(journal_hear(&(struct instance){.function = &caller}, &entry, sizeof entry));
}

/* Account 0 has no caller, so the call would be shown as an HTTP client's. */
static void a_call_without_an_account_is_left_out(void **state)
{
    (void)state;
    struct subject *caller = accounts_subject("app", "caller");
    struct subject *early = accounts_subject("app", "early"), *late;
    hear_of_call(caller, early);
    assert_int_equal(span_count, 1);
    assert_ptr_equal(last_span.caller, caller);

    unsigned count = 0;
    do {
        char name[16];
        snprintf(name, sizeof name, "%u", count++);
        late = accounts_subject("app", name);
    } while (accounts_number(accounts_find(late, NULL)));
    hear_of_call(caller, late);
    assert_int_equal(span_count, 1);
    hear_of_call(caller, early);
    assert_int_equal(span_count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_call_without_an_account_is_left_out)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
