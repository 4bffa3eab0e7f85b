/* What another process uses. Both give 0 for one that has gone. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Resident bytes, with those that it shares. */
uint64_t usage_memory(pid_t pid);
/* Nanoseconds, of all its threads. */
uint64_t usage_cpu_time(pid_t pid);
