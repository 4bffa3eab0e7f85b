/*
 * Memory that only the agent and the gateway share, and which outlasts a gateway. No guest can
 * reach it. An account is one caller of one function; the agent numbers them, and 0 is none.
 */
#pragma once

#include "abi/wire.h"

#include <stdbool.h>

#define BOARD_ACCOUNTS (1U << 18)

struct board {
    struct sure_rate_words rate_words;         /* of `url` functions */
    struct sure_tally tallies[BOARD_ACCOUNTS]; /* of the calls that enter a domain */
};

/* For GATEWAY_BOARD, which brings the board and a pipe for struct sure_entry. */
struct board_order {
    bool records_traces;
    double sample; /* the share that is recorded of the requests that bring no decision */
};

/* What the gateway does for a service in a sidecar's place. */
struct board_service {
    struct sure_rate rate;
    uint32_t rate_word;
    uint32_t entry_uses;
    uint32_t account; /* of HTTP clients */
};
