/* W3C trace context, as it follows a request. A message without a trace carries none of this. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#define TRACE_PARENT_HEADER "traceparent"
#define TRACE_STATE_HEADER "tracestate"
#define TRACE_PARENT_LENGTH 55
#define TRACE_MAX_STATE 512
#define TRACE_SAMPLED 1

struct sure_trace {
    uint8_t id[16];
    uint64_t span;                   /* of this hop */
    uint64_t parent;                 /* of the hop before, or 0 */
    uint8_t flags;                   /* as the client set them */
    uint8_t is_recorded;             /* as this node has decided */
    char state[TRACE_MAX_STATE + 1]; /* in a ring, it ends before its NUL */
};

#define TRACE_MIN_SIZE offsetof(struct sure_trace, state)
#define TRACE_MAX_SIZE (TRACE_MIN_SIZE + TRACE_MAX_STATE)
