/* Times operations over one stretch that all callers share, after a warm-up half as long. */
#ifndef BENCH_WINDOW_H
#define BENCH_WINDOW_H

#include <stdbool.h>
#include <stdint.h>
#include <time.h>

struct window {
    enum { WINDOW_WARMING, WINDOW_TIMING, WINDOW_CLOSED } phase;
    double length_us, start_us;
    uint64_t count, least_count, next_look;
    double us_each; /* the result, once closed */
};

static inline double window_now_us(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

static inline struct window window_open(unsigned ms, uint64_t callers)
{
    return (struct window){
        .length_us = ms * 1e3,
        .start_us = window_now_us(),
        .least_count = 3 * callers, /* even when one operation outlasts the window */
    };
}

static inline void window_look(struct window *window)
{
    double now = window_now_us();
    double elapsed = now - window->start_us;
    if (window->phase == WINDOW_WARMING && elapsed >= window->length_us / 2) {
        window->phase = WINDOW_TIMING;
        window->start_us = now;
        window->count = 0;
    } else if (window->phase == WINDOW_TIMING && elapsed >= window->length_us) {
        window->phase = WINDOW_CLOSED;
        window->us_each = elapsed / window->count;
    }
    /* Ever more rarely, so that the clock adds nothing to a short operation. */
    window->next_look = window->count + window->count / 16;
}

/* Counts one finished operation. Returns whether to start another. */
static inline bool window_count(struct window *window)
{
    if (++window->count >= window->next_look && window->count >= window->least_count)
        window_look(window);
    return window->phase != WINDOW_CLOSED;
}

#endif
