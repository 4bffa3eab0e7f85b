/* Leaves the skeleton of a crashed function's stack for the agent (abi/crash.h). */
#pragma once

#include "abi/crash.h"

struct address_span {
    uint64_t start, end;
};

/*
 * Leaves nothing unless the stack pointer is at one of the function's stacks. May fault, so call
 * it last. `first_stack` is that of sure_init.
 */
void skeleton_leave(const uint64_t registers[CRASH_REGISTERS], struct address_span code,
                    struct address_span first_stack);
