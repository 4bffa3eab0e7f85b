/*
 * The skeleton of a crashed function's stack, which is all that an unwinder needs: the words that
 * point into its code or into that stack. Its data never enters the pool.
 *
 * The runtime leaves it in the ring from the agent, which it will never read again, well ahead of
 * where the agent may still be writing.
 */
#pragma once

#include "abi/guest.h"
#include "abi/wire.h"

/* Never mapped. A function that aborts writes here, so that it ends as any crash does. */
#define CRASH_ABORT_ADDRESS (GUEST_INFO - SURE_PAGE)

#define CRASH_MAGIC 0x6e6f74656c656b73
#define CRASH_HEADROOM (32 * SURE_KIB)
#define CRASH_MAX_WORDS 28000

/* As DWARF numbers them. */
enum { CRASH_RSP = 7, CRASH_RIP = 16, CRASH_REGISTERS };

/* A word is its value, and above that its distance in words from `base`. They ascend. */
#define CRASH_VALUE_BITS 40

struct crash_skeleton {
    uint64_t magic;
    uint64_t registers[CRASH_REGISTERS];
    uint64_t base, count;
    uint64_t words[CRASH_MAX_WORDS];
};

_Static_assert(sizeof(struct crash_skeleton) + CRASH_HEADROOM <= SURE_RING_SIZE, "it fits");
_Static_assert(GUEST_FUNCTION_END <= 1UL << CRASH_VALUE_BITS, "a function's addresses fit");

/* Where a skeleton's field at this offset lies, for it may wrap round the ring. */
static inline volatile uint64_t *crash_field(struct sure_seat *seat, size_t offset)
{
    struct sure_cell *cell = (struct sure_cell *)seat;
    uint64_t read =
        atomic_load_explicit(&cell->indexes[LINK_CALLER].consumed, memory_order_relaxed);
    uint64_t place = (read + CRASH_HEADROOM + offset) % SURE_RING_SIZE & ~7UL;
    return (volatile uint64_t *)(cell->rings[LINK_CALLER] + place);
}

#define CRASH_FIELD(seat, field) (*crash_field(seat, offsetof(struct crash_skeleton, field)))
