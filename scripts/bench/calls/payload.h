/*
 * The message that goes back and forth, and its checks, so that SURE and TCP do the same work.
 *
 * It is 64-bit words: a receipt, a fixed pattern, and a serial number. The callee writes the
 * receipt: the serial number, plus the sum of the pattern if it is to read everything.
 */
#ifndef BENCH_PAYLOAD_H
#define BENCH_PAYLOAD_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Comparing a larger body on every call would time the comparison. */
#define PAYLOAD_ALWAYS_COMPARED 64

/* What one caller expects back. */
struct payload {
    size_t size;
    uint64_t serial;
    uint64_t pattern_sum; /* 0 if the callee does not read the pattern */
};

static inline size_t payload_last(size_t size)
{
    return size / sizeof(uint64_t) - 1;
}

static inline uint64_t payload_pattern(size_t index)
{
    return index * 0x9e3779b97f4a7c15;
}

static inline uint64_t payload_sum(const uint64_t *words, size_t size)
{
    uint64_t sum = 0;
    for (size_t i = 1; i < payload_last(size); i++)
        sum += words[i];
    return sum;
}

/* Each caller has serial numbers of its own, so that another caller's reply is wrong. */
static inline struct payload payload_fill(uint64_t *words, size_t size, bool read_all,
                                          uint64_t caller)
{
    for (size_t i = 1; i < payload_last(size); i++)
        words[i] = payload_pattern(i);
    return (struct payload){
        .size = size,
        .serial = caller << 40,
        .pattern_sum = read_all ? payload_sum(words, size) : 0,
    };
}

static inline void payload_stamp(struct payload *payload, uint64_t *words)
{
    words[payload_last(payload->size)] = ++payload->serial;
}

static inline void payload_sign(uint64_t *words, size_t size, bool read_all)
{
    words[0] = words[payload_last(size)] + (read_all ? payload_sum(words, size) : 0);
}

/* `final` marks a caller's last reply, which comes after the timing and is compared in full. */
static inline bool payload_check(const struct payload *payload, const uint64_t *words, bool final)
{
    size_t last = payload_last(payload->size);
    if (final || payload->size <= PAYLOAD_ALWAYS_COMPARED)
        for (size_t i = 1; i < last; i++)
            if (words[i] != payload_pattern(i))
                return false;
    return words[last] == payload->serial && words[0] == payload->serial + payload->pattern_sum;
}

#endif
