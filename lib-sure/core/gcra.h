/*
 * A limit on how fast something may happen, with bursts (GCRA). Each event costs a share of time,
 * and the whole state is one word: when the limit would have allowed all that has happened.
 */
#pragma once

#include "abi/wire.h"

static inline uint64_t gcra_after(uint64_t paid_until, uint64_t now, uint64_t cost)
{
    return sure_max(paid_until, now) + cost;
}

static inline uint64_t gcra_excess(uint64_t paid_until, uint64_t now, uint64_t burst)
{
    return paid_until > now + burst ? paid_until - (now + burst) : 0;
}

/* How long until one more event is allowed; 0 if it is now. */
static inline uint64_t gcra_wait(const _Atomic uint64_t *word, struct sure_rate rate, uint64_t now)
{
    uint64_t paid_until = atomic_load_explicit(word, memory_order_relaxed);
    return gcra_excess(gcra_after(paid_until, now, rate.cost), now, rate.burst);
}

/* The same, and after 0 the event has been paid for. */
static inline uint64_t gcra_take(_Atomic uint64_t *word, struct sure_rate rate, uint64_t now)
{
    uint64_t paid_until = atomic_load_explicit(word, memory_order_relaxed);
    /* Bounded, since a hostile guest could keep the word changing. */
    for (int tries = 0; tries < 256; tries++) {
        uint64_t next = gcra_after(paid_until, now, rate.cost);
        uint64_t wait = gcra_excess(next, now, rate.burst);
        if (wait || atomic_compare_exchange_strong(word, &paid_until, next))
            return wait;
    }
    return rate.cost;
}

/* For an event that was paid for and did not happen. */
static inline void gcra_refund(_Atomic uint64_t *word, struct sure_rate rate)
{
    if (atomic_load_explicit(word, memory_order_relaxed) >= rate.cost)
        atomic_fetch_sub_explicit(word, rate.cost, memory_order_relaxed);
}
