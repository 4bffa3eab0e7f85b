/* Carries the trace context of abi/trace.h from hop to hop. */
#pragma once

#include "core/link.h"

/* The next of a sequence that repeats nothing in 2^64 steps and is never 0. Seed it at random. */
uint64_t trace_random(uint64_t *sequence);

/* Makes a private copy of a message's trace, whose `state` can then go in a header. */
void trace_load(struct sure_trace *trace, const struct sure_message *message);

/* Makes it that of the next hop. */
static inline void trace_advance(struct sure_trace *trace, uint64_t *sequence)
{
    trace->parent = trace->span;
    trace->span = trace_random(sequence);
}

/* Writes TRACE_PARENT_LENGTH characters and a NUL. Returns the end. */
char *trace_write_parent(char *out, const struct sure_trace *trace);
/* Writes two digits for each byte, and no NUL. Returns the end. */
char *trace_write_hex(char *out, const void *bytes, size_t size);
