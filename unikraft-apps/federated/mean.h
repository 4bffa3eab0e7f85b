#pragma once

#include <stdbool.h>
#include <stddef.h>

/*
 * Turns `values` into the weighted mean of itself and `other`, in one pass over both. Returns
 * whether all of the result is finite, which it is if all of both were. If `other` is NULL, it
 * only looks.
 */
bool mean_into(float *values, long weight, const float *other, long other_weight, size_t count);
