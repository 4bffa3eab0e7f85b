/* Every limit that more than one layer relies on. Kconfig holds the ones that a build may tune. */
#pragma once

#include "config.h"

#define SURE_KIB 1024UL
#define SURE_MIB (1024 * SURE_KIB)
#define SURE_GIB (1024 * SURE_MIB)
#define SURE_US 1000UL /* in nanoseconds, like every time and duration */
#define SURE_MS (1000 * SURE_US)
#define SURE_SECOND (1000 * SURE_MS)

#define SURE_MAX_BODY (256 * SURE_MIB)
#define SURE_MAX_HEAD (32 * SURE_KIB) /* a message's fields, as abi/head.h lays them out */
#define SURE_MAX_NAME 63              /* of an app, function or domain: one DNS label */
#define SURE_MAX_HOST 253
#define SURE_MAX_HOSTS 64 /* of one app */
#define SURE_MAX_ROUTE 1023
#define SURE_MAX_INSTANCES 1024 /* of one function */
#define SURE_MAX_FUNCTIONS 256  /* in one app */
#define SURE_MAX_TARGETS 512    /* an app's functions, and those of other apps that they call */
#define SURE_MAX_CONCURRENCY 4096
#define SURE_MAX_SETTING 1024 /* of one filter: its texts, each with a NUL */
#define SURE_MAX_ENV                                                    \
    (128 * SURE_KIB) /* all NAME=value, each with its NUL and a pointer \
                      */
#define SURE_MIN_MEMORY (4 * SURE_MIB)
#define SURE_MAX_MEMORY (16 * SURE_GIB)
#define SURE_MIN_TIMEOUT SURE_MS
#define SURE_MAX_TIMEOUT (24 * SURE_SECOND * 3600)

static inline unsigned long sure_round_up(unsigned long size, unsigned long unit)
{
    return (size + unit - 1) / unit * unit;
}

static inline unsigned long sure_min(unsigned long a, unsigned long b)
{
    return a < b ? a : b;
}

static inline unsigned long sure_max(unsigned long a, unsigned long b)
{
    return a > b ? a : b;
}
