/* A limit on how fast something may happen, with bursts (GCRA). A cost is a share of time. */
#pragma once

#include "orders.h"

#include <stdbool.h>

struct rate {
    uint64_t paid_until; /* when the limit would have allowed all that has happened */
};

static inline bool rate_is_exceeded(const struct rate *rate, uint64_t burst)
{
    return rate->paid_until > node_clock() + burst;
}

static inline void rate_charge(struct rate *rate, uint64_t cost)
{
    uint64_t now = node_clock();
    rate->paid_until = (rate->paid_until > now ? rate->paid_until : now) + cost;
}
