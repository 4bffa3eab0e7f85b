#pragma once

#include <stdint.h>

/* The rate of the host's time-stamp counter. The first call takes some milliseconds to measure. */
uint64_t host_ticks_per_ms(void);
