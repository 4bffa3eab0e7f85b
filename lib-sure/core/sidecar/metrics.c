/* Tallies how each call ended and how long it took, beside the seat, where the agent reads it. */
#include "core/sidecar/sidecar.h"
#include "core/tally.h"

static void observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict)
{
    if (!sidecar_ends_call(sidecar, passage, verdict))
        return;
    _Atomic uint64_t *used = &sidecar->cell->tallies_used[passage->target / 64];
    uint64_t bit = 1UL << passage->target % 64;
    if (!(atomic_load_explicit(used, memory_order_relaxed) & bit))
        tally_add(used, bit);

    struct sure_tally *tally = &sidecar->cell->tallies[passage->target];
    tally_call(tally, verdict ? verdict : passage->message->status, passage->now - passage->began);
    if (passage->point == SIDECAR_CALL_OUT)
        tally_add(&tally->counts[SURE_TALLY_UNSENT], 1);
}

SIDECAR_FILTER(metrics, .observe = observe);
