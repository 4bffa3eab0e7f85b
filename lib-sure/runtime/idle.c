/*
 * What the runtime does with nothing to do. A spin that ends in work saves a sleep and a doorbell,
 * but one that does not has kept a core from whoever had the work. So each failure doubles the
 * number of waits that go straight to sleep.
 */
#include "runtime/runtime.h"

#define SPIN_TIME (CONFIG_SURE_SPIN_US * SURE_US)
#define LARGE_BATCH 128UL /* of operations: a peer needs a spin longer to answer these */
#define MAX_PENALTY 256

static enum { WORKING, SPINNING, ARMED, WOKEN } state;
static uint64_t spin_until;
static uint32_t penalty, waits_without_spin;

static uint64_t timer_due;
static uint64_t timer_trusted_until;

/* Most deadlines never come, so a timer that is early enough is left running. */
static void set_timer(uint64_t due)
{
    if (due == SURE_NEVER || (runtime.now < timer_trusted_until && timer_due <= due))
        return;
    uint64_t delay = sure_min(due - runtime.now, PLATFORM_MAX_TIMER);
    /* Our clock runs slow, and the timer's may differ from it. */
    platform_set_timer(delay + delay / 512);
    timer_due = runtime.now + delay;
    timer_trusted_until = timer_due - delay / 8;
}

static void arm(void)
{
    port_arm(&runtime.port);
    state = ARMED;
}

void idle_wait(uint64_t wake_at, uint32_t batch_size)
{
    if (wake_at <= runtime.now)
        return;
    switch (state) {
    case WORKING:
        if (waits_without_spin) {
            waits_without_spin--;
            arm();
            break;
        }
        spin_until = runtime.now + SPIN_TIME +
                     SPIN_TIME * sure_min(batch_size, 4 * LARGE_BATCH) / LARGE_BATCH;
        state = SPINNING;
        break;
    case SPINNING:
        if (runtime.now < spin_until) {
            __builtin_ia32_pause();
            break;
        }
        penalty = sure_min(2 * penalty + 1, MAX_PENALTY);
        waits_without_spin = penalty;
        arm();
        break;
    case ARMED:
        set_timer(wake_at);
        platform_sleep();
        port_disarm(&runtime.port);
        state = WOKEN;
        break;
    case WOKEN:
        arm();
        break;
    }
}

void idle_end(void)
{
    if (state == SPINNING)
        penalty /= 2;
    if (state == ARMED)
        port_disarm(&runtime.port);
    state = WORKING;
}

bool idle_has_core(void)
{
    return state == SPINNING;
}
