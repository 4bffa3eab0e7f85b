#pragma once

#include "abi/bounds.h"

#include <stdint.h>
#include <time.h>

/* The rate of the host's time-stamp counter. The first call takes some milliseconds to measure. */
uint64_t host_ticks_per_ms(void);

static inline uint64_t host_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SURE_SECOND + now.tv_nsec;
}

static inline uint64_t node_clock(void)
{
    return host_clock(CLOCK_MONOTONIC);
}

/* A duration as libev takes it. */
static inline double seconds_until(uint64_t time, uint64_t now)
{
    return time > now ? (double)(time - now) / SURE_SECOND : 0;
}
