/* The 64 bytes that go down the chain, and what each stage does to them. */
#pragma once

#include <stdint.h>

#define STAGES 3

struct reading {
    uint64_t sensor, values[7];
};

static inline void reading_convert(struct reading *reading)
{
    for (int i = 0; i < 7; i++)
        reading->values[i] = reading->values[i] * 9 + 32;
}
