/* Records calls in the forms of abi/tally.h, for a runtime and for the gateway alike. */
#pragma once

#include "core/link.h"

/* The last bucket has no bound. */
static const uint64_t tally_bounds[SURE_BUCKETS - 1] = {
    25 * SURE_US,   50 * SURE_US,  100 * SURE_US, 250 * SURE_US,  500 * SURE_US,   SURE_MS,
    2500 * SURE_US, 5 * SURE_MS,   10 * SURE_MS,  25 * SURE_MS,   50 * SURE_MS,    100 * SURE_MS,
    250 * SURE_MS,  500 * SURE_MS, SURE_SECOND,   2500 * SURE_MS, 5 * SURE_SECOND, 10 * SURE_SECOND,
};

/* There is one writer, so this needs no locked instruction. */
static inline void tally_add(_Atomic uint64_t *count, uint64_t amount)
{
    uint64_t sum = atomic_load_explicit(count, memory_order_relaxed) + amount;
    atomic_store_explicit(count, sum, memory_order_relaxed);
}

/* `status` is an HTTP status or -errno. */
enum sure_ending tally_ending(int status);
void tally_call(struct sure_tally *tally, int status, uint64_t duration);
/* Counts an entry that could not be passed on. */
void tally_loss(struct sure_tally *tally, uint32_t uses);

/* Which of the `allowed` uses a request with this trace, or NULL, has for an entry. */
static inline uint32_t entry_uses(uint32_t allowed, const struct sure_trace *trace)
{
    return trace && trace->is_recorded ? allowed : allowed & ~SURE_ENTRY_SPAN;
}

/* Sets what a request tells of itself, and zeros the rest. Its head may hold anything. */
void entry_describe(struct sure_entry *entry, const struct sure_message *request);
