/* Counts a function's traffic in its seat, where the agent reads it. */
#include "core/sidecar/sidecar.h"

/* There is one writer, so this needs no locked instruction. */
static void add(_Atomic uint64_t *counter, uint64_t amount)
{
    uint64_t sum = atomic_load_explicit(counter, memory_order_relaxed) + amount;
    atomic_store_explicit(counter, sum, memory_order_relaxed);
}

static void observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict)
{
    struct sure_counters *counters = sidecar->counters;
    enum sidecar_point point = passage->point;

    if (point == SIDECAR_REQUEST_IN)
        add(&counters->requests, 1);
    if (point == SIDECAR_CALL_OUT)
        add(&counters->calls, 1);
    if (verdict || (point == SIDECAR_REPLY_OUT && passage->message->status >= 500))
        add(&counters->errors, 1);
    if (verdict)
        return;
    bool inward = point == SIDECAR_REQUEST_IN || point == SIDECAR_OUTCOME_IN;
    add(inward ? &counters->bytes_in : &counters->bytes_out, passage->message->body_size);
}

const struct sidecar_filter sidecar_counters = {.observe = observe};
