/* libc's clock functions, which would otherwise make a system call each time: there is no vDSO. */
#include "function/linux/linux.h"

#include <errno.h>
#include <sys/time.h>

/* Each VM's own clock may start anywhere, so a clone adds this to carry on from its seed's. */
static uint64_t monotonic_offset;

struct clock_moment clock_moment(void)
{
    uint64_t now = function_now();
    return (struct clock_moment){now + monotonic_offset, now + function_info()->clock.wall_offset};
}

void clock_continue_from(struct clock_moment then)
{
    struct clock_moment now = clock_moment();
    uint64_t elapsed = now.wall > then.wall ? now.wall - then.wall : 0;
    monotonic_offset += then.monotonic + elapsed - now.monotonic;
}

long clock_read(clockid_t clock, struct timespec *time)
{
    if (clock < 0 || clock > CLOCK_BOOTTIME)
        return -EINVAL;
    bool is_wall = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
    uint64_t now = is_wall ? clock_moment().wall : clock_moment().monotonic;
    *time = (struct timespec){(time_t)(now / SURE_SECOND), (long)(now % SURE_SECOND)};
    return 0;
}

long clock_read_day(struct timeval *time)
{
    struct timespec now;
    clock_read(CLOCK_REALTIME, &now);
    if (time)
        TIMESPEC_TO_TIMEVAL(time, &now);
    return 0;
}

long clock_read_seconds(time_t *seconds)
{
    struct timespec now;
    clock_read(CLOCK_REALTIME, &now);
    if (seconds)
        *seconds = now.tv_sec;
    return now.tv_sec;
}

long clock_sleep(clockid_t clock, long flags, const struct timespec *time)
{
    struct timespec start = {0, 0};
    if (time->tv_sec < 0 || (uint64_t)time->tv_nsec >= SURE_SECOND ||
        (flags & TIMER_ABSTIME && clock_read(clock, &start)))
        return -EINVAL;
    /* No request outlasts the longest timeout, and this keeps the sum in range. */
    long seconds = time->tv_sec - start.tv_sec;
    if (seconds > (long)(2 * SURE_MAX_TIMEOUT / SURE_SECOND))
        seconds = 2 * SURE_MAX_TIMEOUT / SURE_SECOND;
    long delay = seconds * (long)SURE_SECOND + time->tv_nsec - start.tv_nsec;
    if (delay > 0)
        batch_sleep(function_now() + delay);
    return 0;
}

#pragma GCC visibility push(default)

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    if (!clock_read(clock_id, tp))
        return 0;
    errno = EINVAL;
    return -1;
}

int gettimeofday(struct timeval *restrict tv, void *restrict tz)
{
    if (tz)
        *(struct timezone *)tz = (struct timezone){0, 0};
    return (int)clock_read_day(tv);
}

time_t time(time_t *timer)
{
    return clock_read_seconds(timer);
}

#pragma GCC visibility pop
