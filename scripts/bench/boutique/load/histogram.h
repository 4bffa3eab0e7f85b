/* Counts of durations, in buckets that are at most 1/128 as wide as their values. */
#pragma once

#include <stdint.h>

#define HISTOGRAM_BITS 7

struct histogram {
    uint64_t total;
    uint64_t counts[64][2 << HISTOGRAM_BITS]; /* by the low bits dropped, then by those kept */
};

static inline void histogram_add(struct histogram *histogram, uint64_t value)
{
    int dropped = 63 - __builtin_clzl(value | 1 << HISTOGRAM_BITS) - HISTOGRAM_BITS;
    histogram->counts[dropped][value >> dropped]++;
    histogram->total++;
}

/* The middle of the bucket by which that share of the values has been seen. */
static inline double histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0;
    for (int dropped = 0; dropped < 64; dropped++) {
        for (int kept = 0; kept < 2 << HISTOGRAM_BITS; kept++) {
            seen += histogram->counts[dropped][kept];
            if (seen >= share * histogram->total)
                return (kept + 0.5) * (1UL << dropped);
        }
    }
    return 0;
}
