/* A limit that only the agent's loop uses, and which may be overdrawn. See core/gcra.h. */
#pragma once

#include "contract/orders.h"
#include "core/gcra.h"

#include <stdbool.h>

struct rate {
    uint64_t paid_until;
};

static inline bool rate_is_exceeded(const struct rate *rate, uint64_t burst)
{
    return gcra_excess(rate->paid_until, node_clock(), burst);
}

static inline void rate_charge(struct rate *rate, uint64_t cost)
{
    rate->paid_until = gcra_after(rate->paid_until, node_clock(), cost);
}
