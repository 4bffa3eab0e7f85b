#include "host/clock.h"

#include <x86intrin.h>

#define INTERVAL (10 * SURE_MS)
#define TRIES 16

struct moment {
    uint64_t ticks, time;
};

/* Of several tries, the one that was least disturbed. */
static struct moment read_both(void)
{
    struct moment best = {0, 0};
    uint64_t shortest = UINT64_MAX;
    for (int i = 0; i < TRIES; i++) {
        uint64_t before = __rdtsc(), time = host_clock(CLOCK_MONOTONIC_RAW);
        uint64_t taken = __rdtsc() - before;
        if (taken < shortest) {
            shortest = taken;
            best = (struct moment){before + taken / 2, time};
        }
    }
    return best;
}

uint64_t host_ticks_per_ms(void)
{
    static uint64_t rate;
    if (!rate) {
        struct moment first = read_both();
        struct timespec left = {0, INTERVAL};
        while (nanosleep(&left, &left) < 0)
            continue;
        struct moment last = read_both();
        rate = (last.ticks - first.ticks) * SURE_MS / (last.time - first.time);
    }
    return rate;
}
