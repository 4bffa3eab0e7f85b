/* Counts one instance's traffic in its seat, for `sure ps`. */
#include "core/sidecar/sidecar.h"
#include "core/tally.h"

static void observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict)
{
    struct sure_counters *counters = &sidecar->cell->seat.counters;
    enum sidecar_point point = passage->point;

    if (point == SIDECAR_REQUEST_IN)
        tally_add(&counters->requests, 1);
    if (point == SIDECAR_CALL_OUT)
        tally_add(&counters->calls, 1);
    if (verdict ? verdict != -ERESTART
                : point == SIDECAR_REPLY_OUT && passage->message->status >= 500)
        tally_add(&counters->errors, 1);
    if (verdict)
        return;
    bool inward = point == SIDECAR_REQUEST_IN || point == SIDECAR_OUTCOME_IN;
    tally_add(inward ? &counters->bytes_in : &counters->bytes_out, passage->message->body_size);
}

SIDECAR_FILTER(counters, .observe = observe);
