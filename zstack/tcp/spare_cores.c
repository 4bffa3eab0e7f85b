#include "tcp/spare_cores.h"

#include <ctype.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define PERIOD 0.1      /* seconds; /proc/stat counts in hundredths */
#define BUSY 0.8        /* of a core, to be the limit */
#define WORTHWHILE 0.25 /* of a core, for a thread to earn its wake-ups */
#define IDLE_COLUMN 4

static double seconds_on(clockid_t clock)
{
    struct timespec time;
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

/* Since boot, on the CPUs that this process may use. 0 if that cannot be told. */
static double idle_seconds(void)
{
    cpu_set_t usable;
    FILE *file = sched_getaffinity(0, sizeof usable, &usable) ? NULL : fopen("/proc/stat", "re");
    if (!file)
        return 0;
    double ticks = 0;
    for (char line[256]; fgets(line, sizeof line, file) && !strncmp(line, "cpu", 3);) {
        char *rest = line + 3;
        if (!isdigit((unsigned char)*rest))
            continue; /* the sum of all */
        unsigned long cpu = strtoul(rest, &rest, 10), value = 0;
        for (int column = 0; column < IDLE_COLUMN; column++)
            value = strtoul(rest, &rest, 10);
        if (CPU_ISSET(cpu, &usable))
            ticks += (double)value;
    }
    fclose(file);
    return ticks / (double)sysconf(_SC_CLK_TCK);
}

/* Using a core that was idle leaves the sum as it was, so the answer does not undo itself. */
unsigned spare_cores_given(double used, double idle)
{
    double within_reach = used + idle;
    return used < BUSY || within_reach < 1 ? 0 : (unsigned)(within_reach - WORTHWHILE);
}

unsigned spare_cores(void)
{
    static struct sample {
        double time, used, idle; /* `idle` is 0 unless it was worth reading */
    } last;
    static unsigned answer;

    struct sample now = {.time = seconds_on(CLOCK_MONOTONIC_COARSE)};
    double period = now.time - last.time;
    if (period < PERIOD)
        return answer;
    now.used = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    double used = (now.used - last.used) / period;
    now.idle = used < BUSY ? 0 : idle_seconds();
    answer = last.idle && now.idle ? spare_cores_given(used, (now.idle - last.idle) / period) : 0;
    last = now;
    return answer;
}
