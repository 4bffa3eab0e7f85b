/* Tells the agent of each call that has a line in its callee's access log, or a span in a trace. */
#include "abi/gate.h"
#include "core/sidecar/sidecar.h"
#include "core/tally.h"

static struct sure_entry entries[SURE_MAX_CALLS];
static uint32_t open_entries; /* those with `uses` */

static bool begin(struct sure_entry *entry, const struct sidecar *sidecar,
                  const struct sidecar_passage *passage)
{
    const struct sure_message *request = passage->message;
    uint32_t uses = entry_uses(sidecar->policy->targets[passage->target].entry_uses,
                               request->trace_size ? request->trace : NULL);
    if (!uses)
        return false;
    entry_describe(entry, request);
    entry->target = passage->target;
    entry->uses = uses;
    return true;
}

static void end(struct sure_entry *entry, const struct sidecar *sidecar,
                const struct sidecar_passage *passage, int verdict)
{
    entry->status = verdict ? verdict : passage->message->status;
    entry->reply_size = verdict ? 0 : passage->message->body_size;
    entry->began = passage->began;
    entry->duration = passage->now - passage->began;
    if (!sidecar->send_entry(entry))
        tally_loss(&sidecar->cell->tallies[passage->target], entry->uses);
}

static void observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict)
{
    if (passage->point == SIDECAR_CALL_OUT && !passage->is_follow_up) {
        struct sure_entry refused;
        if (!verdict)
            open_entries += begin(&entries[passage->call], sidecar, passage);
        else if (sidecar_ends_call(sidecar, passage, verdict) && begin(&refused, sidecar, passage))
            end(&refused, sidecar, passage, verdict);
    }
    if (passage->point == SIDECAR_OUTCOME_IN && open_entries && entries[passage->call].uses) {
        if (verdict != -ERESTART)
            end(&entries[passage->call], sidecar, passage, verdict);
        entries[passage->call].uses = 0;
        open_entries--;
    }
}

SIDECAR_FILTER(journal, .observe = observe);
