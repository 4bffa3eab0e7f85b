#include "host/usage.h"

#include "abi/bounds.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

uint64_t usage_memory(pid_t pid)
{
    char path[32], line[128] = "";
    snprintf(path, sizeof path, "/proc/%d/statm", pid);
    FILE *file = fopen(path, "re");
    if (!file)
        return 0;
    const char *resident = fgets(line, sizeof line, file) ? strchrnul(line, ' ') : "";
    fclose(file);
    return strtoull(resident, NULL, 10) * sysconf(_SC_PAGESIZE);
}

uint64_t usage_cpu_time(pid_t pid)
{
    clockid_t clock;
    struct timespec used;
    if (clock_getcpuclockid(pid, &clock) || clock_gettime(clock, &used))
        return 0;
    return used.tv_sec * SURE_SECOND + used.tv_nsec;
}
