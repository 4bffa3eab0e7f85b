/* Wake-ups that come early. The test plays the clock, the timer and the processor. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <signal.h>

#include "abi/guest.h"
#include "runtime/runtime.h"

struct runtime runtime;
static uint64_t fires_at = SURE_NEVER;

void port_arm(struct sure_port *port)
{
    (void)port;
}

void port_disarm(struct sure_port *port)
{
    (void)port;
}

void platform_set_timer(uint64_t delay)
{
    fires_at = runtime.now + delay - delay / 10;
}

void platform_sleep(void)
{
    if (fires_at == SURE_NEVER)
        fail_msg("it would sleep for ever");
    runtime.now = fires_at;
    fires_at = SURE_NEVER;
}

static void a_timer_that_fires_early_is_set_again(void **state)
{
    (void)state;
    for (; runtime.now < SURE_SECOND; runtime.now++)
        idle_wait(SURE_SECOND, 0);
    assert_in_range(runtime.now, SURE_SECOND, SURE_SECOND + SURE_MS);
}

/* Of kernel_traps.S. */
void trap_to_sleep(void);
void trap_to_wake(void);
extern uint32_t end_of_interrupt;

static sigjmp_buf asleep;

static void on_fault(int signal_number)
{
    siglongjmp(asleep, signal_number);
}

/* On its way to `hlt`, the kernel comes to `sti`, which a process may not run. */
static bool kernel_sleeps(void)
{
    signal(SIGSEGV, on_fault);
    if (sigsetjmp(asleep, true))
        return true;
    trap_to_sleep();
    return false;
}

static void an_interrupt_in_ring_3_ends_the_next_sleep_and_no_other(void **state)
{
    (void)state;
    assert_true(kernel_sleeps());
    trap_to_wake();
    end_of_interrupt = 1;
    assert_false(kernel_sleeps());
    assert_int_equal(end_of_interrupt, 0);
    assert_true(kernel_sleeps());
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_timer_that_fires_early_is_set_again),
        cmocka_unit_test(an_interrupt_in_ring_3_ends_the_next_sleep_and_no_other),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
