/* Keeps each open request's trace, so that its calls carry it whatever the function does. */
#include "core/trace.h"
#include "runtime/runtime.h"

static struct kept_trace kept[SURE_MAX_CONCURRENCY];
static uint32_t kept_used;
static struct kept_trace *spare;

struct kept_trace *tracing_keep(struct sure_message *request)
{
    struct kept_trace *place = spare ? spare : &kept[kept_used++];
    spare = spare ? spare->next : NULL;
    trace_load(&place->trace, request);
    place->size = request->trace_size;
    request->trace = &place->trace;
    return place;
}

void tracing_drop(struct kept_trace *place)
{
    if (!place)
        return;
    place->next = spare;
    spare = place;
}

void tracing_continue(const struct kept_trace *parent, struct sure_message *call)
{
    static struct sure_trace next;
    __builtin_memcpy(&next, &parent->trace, parent->size);
    trace_advance(&next, &runtime.policy.random);
    call->trace = &next;
    call->trace_size = parent->size;
}

static char *put(char *out, const char *text)
{
    while ((*out++ = *text++))
        continue;
    return out;
}

size_t tracing_write_fields(char *head, const struct sure_trace *trace)
{
    char *out = trace_write_parent(put(head, TRACE_PARENT_HEADER), trace);
    if (trace->state[0])
        out = put(put(out, TRACE_STATE_HEADER), trace->state);
    return out - head;
}
