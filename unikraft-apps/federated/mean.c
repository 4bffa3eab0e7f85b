#include "mean.h"

#include <math.h>

#define LANES 8

typedef float floats __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));
typedef int flags __attribute__((vector_size(sizeof(floats))));

/* Compiled for each of these, and chosen by the processor that it runs on. */
__attribute__((target_clones("avx2", "default"))) static bool
blend(float *values, float share, const float *other, float other_share, size_t count)
{
    flags spoilt = {0};
    size_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        floats *mean = (floats *)&values[i];
        if (other)
            *mean = *mean * share + *(const floats *)&other[i] * other_share;
        spoilt |= (flags)(*mean * 0) << 1; /* all but NaN and infinity give 0 or -0 */
    }
    bool is_finite = true;
    for (int lane = 0; lane < LANES; lane++)
        is_finite &= !spoilt[lane];
    for (; i < count; i++) {
        if (other)
            values[i] = values[i] * share + other[i] * other_share;
        is_finite &= isfinite(values[i]);
    }
    return is_finite;
}

bool mean_into(float *values, long weight, const float *other, long other_weight, size_t count)
{
    double total = (double)(weight + other_weight);
    return blend(values, (float)((double)weight / total), other,
                 (float)((double)other_weight / total), count);
}
