/* Comes before each of the runtime's files, so that a fuzz target can stop its time and reset it.
 */
#pragma once

#include <stdint.h>

uint64_t fuzz_ticks(void);
#define __builtin_ia32_rdtsc fuzz_ticks

#pragma clang section bss = "runtime_bss" data = "runtime_data"
