#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tcp/timeout.h"

static struct timeout timeouts[4];
static int expired[8], expired_count;

static void note(struct timeout *timeout)
{
    assert_null(timeout->queue);
    expired[expired_count++] = timeout - timeouts;
}

static struct timeout_queue queue = {.seconds = 0.01, .expired = note};

/* ev_run returns only when no timer is left, so this also shows that an empty queue sleeps. */
static void assert_order(const int *order, int count)
{
    expired_count = 0;
    ev_run(EV_DEFAULT, 0);
    assert_int_equal(expired_count, count);
    assert_memory_equal(expired, order, count * sizeof(int));
}

static void only_clearing_changes_the_order(void **state)
{
    (void)state;
    for (int i = 0; i < 4; i++)
        timeout_set(&timeouts[i], &queue);
    timeout_set(&timeouts[0], &queue);
    timeout_clear(&timeouts[1]);
    timeout_set(&timeouts[1], &queue);
    timeout_clear(&timeouts[2]);
    assert_order((int[]){0, 3, 1}, 3);
}

static void note_and_set_next(struct timeout *timeout)
{
    note(timeout);
    if (timeout < &timeouts[2])
        timeout_set(timeout + 1, &queue);
}

static void a_callback_may_add_to_its_own_queue(void **state)
{
    (void)state;
    queue.expired = note_and_set_next;
    timeout_set(&timeouts[0], &queue);
    assert_order((int[]){0, 1, 2}, 3);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_clearing_changes_the_order),
        cmocka_unit_test(a_callback_may_add_to_its_own_queue),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
