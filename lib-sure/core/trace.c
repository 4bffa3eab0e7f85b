#include "core/trace.h"

#include <string.h>

/* SplitMix64. */
uint64_t trace_random(uint64_t *sequence)
{
    uint64_t mixed;
    do {
        mixed = *sequence += 0x9e3779b97f4a7c15;
        mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9;
        mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111eb;
        mixed ^= mixed >> 31;
    } while (!mixed);
    return mixed;
}

void trace_load(struct sure_trace *trace, const struct sure_message *message)
{
    memcpy(trace, message->trace, message->trace_size);
    size_t length = message->trace_size - TRACE_MIN_SIZE;
    trace->flags &= TRACE_SAMPLED;
    trace->state[length] = 0;
    for (size_t i = 0; i < length; i++)
        if (trace->state[i] < ' ' || trace->state[i] > '~')
            trace->state[0] = 0;
}

char *trace_write_hex(char *out, const void *bytes, size_t size)
{
    for (const uint8_t *byte = bytes; size--; byte++) {
        *out++ = "0123456789abcdef"[*byte >> 4];
        *out++ = "0123456789abcdef"[*byte & 15];
    }
    return out;
}

char *trace_write_parent(char *out, const struct sure_trace *trace)
{
    memcpy(out, "00-", 3);
    out = trace_write_hex(out + 3, trace->id, sizeof trace->id);
    *out++ = '-';
    out = trace_write_hex(out, &trace->span, sizeof trace->span);
    *out++ = '-';
    out = trace_write_hex(out, &trace->flags, sizeof trace->flags);
    *out++ = 0;
    return out;
}
