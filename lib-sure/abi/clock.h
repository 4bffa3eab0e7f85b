/*
 * A guest's own clock, which needs nothing from the back end but the rate of the time-stamp
 * counter. It runs slightly slow, so it is never early for a deadline.
 */
#pragma once

#include <stdint.h>

#define SURE_NEVER UINT64_MAX

struct sure_clock {
    uint64_t scale;       /* nanoseconds per tick, times 2^32 */
    uint64_t wall_offset; /* wall clock minus this clock */
};

static inline uint64_t sure_clock_scale(uint64_t ticks_per_ms)
{
    /* 0.1% slow: twice what NTP may slew the host by. */
    return (999000UL << 32) / ticks_per_ms;
}

static inline uint64_t sure_clock_read(const struct sure_clock *clock)
{
    unsigned __int128 ticks = __builtin_ia32_rdtsc();
    return (uint64_t)(ticks * clock->scale >> 32);
}
