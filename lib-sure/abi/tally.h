/*
 * What a caller records of its calls to one function. The caller sees every ending, even when the
 * callee has crashed or never started. A tally has one writer, and its counts only grow.
 */
#pragma once

#include "abi/bounds.h"

#include <stdatomic.h>
#include <stdint.h>

enum sure_ending {
    SURE_ENDING_2XX,
    SURE_ENDING_3XX,
    SURE_ENDING_4XX,
    SURE_ENDING_5XX,
    /* The platform's own. */
    SURE_ENDING_DENIED,
    SURE_ENDING_FILTERED,
    SURE_ENDING_TOO_LARGE,
    SURE_ENDING_RATE_LIMITED,
    SURE_ENDING_CRASHED,
    SURE_ENDING_OVERLOADED,
    SURE_ENDING_TIMEOUT,
    SURE_ENDING_ABANDONED,
    SURE_ENDING_FAILED,
    SURE_ENDINGS,
};

#define SURE_BUCKETS 19 /* core/tally.h has their bounds */

/* Where each count is. */
enum {
    SURE_TALLY_ENDINGS = 0,
    SURE_TALLY_TIME = SURE_ENDINGS, /* the sum of all durations */
    SURE_TALLY_BUCKETS,
    SURE_TALLY_UNSENT = SURE_TALLY_BUCKETS + SURE_BUCKETS, /* refused before they left the caller */
    SURE_TALLY_LOST_LINES,
    SURE_TALLY_LOST_SPANS,
    SURE_TALLY_COUNTS,
};

struct sure_tally {
    _Atomic uint64_t counts[SURE_TALLY_COUNTS];
};

/* What an entry is wanted for. */
enum { SURE_ENTRY_LINE = 1, SURE_ENTRY_SPAN = 2 };

/* One call that has ended, for the access log and for traces. A full text has no NUL. */
struct sure_entry {
    uint32_t target;
    uint32_t account; /* from the gateway: see lib-host/contract/board.h */
    int32_t status;
    uint32_t uses;
    uint32_t request_size, reply_size;
    uint64_t began, duration; /* node clock */
    uint8_t trace[16];        /* zeros without one */
    uint64_t span, parent;
    char method[16], client[48], path[200];
};
