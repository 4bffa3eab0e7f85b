/*
 * The pages of a seat to which a function prints without crossing the gate. Only the function and
 * the agent use them, and since they are in the pool, what a dead function printed last is still
 * read. The first SURE_OP_LOG shows them to the function. Later ones only wake the agent.
 */
#pragma once

#include "abi/bounds.h"

#include <stdatomic.h>
#include <stdint.h>

#define SURE_CONSOLE_SIZE (32 * SURE_KIB)
#define SURE_CONSOLE_TEXT (SURE_CONSOLE_SIZE - 64)

struct sure_console {
    _Atomic uint64_t written, consumed; /* bytes, ever */
    /*
     * The agent is watching, or has been woken. It clears this and then reads `written`; the
     * function stores `written` and then sets this. All four are sequentially consistent.
     */
    _Atomic uint64_t will_be_read;
    uint64_t reserved[5];
    char text[SURE_CONSOLE_TEXT];
};

_Static_assert(sizeof(struct sure_console) == SURE_CONSOLE_SIZE, "it shares no page");

/* How much of `size` bytes from this position on lies before the end of `text`. */
static inline uint64_t sure_console_run(uint64_t position, uint64_t size)
{
    return sure_min(size, SURE_CONSOLE_TEXT - position % SURE_CONSOLE_TEXT);
}
