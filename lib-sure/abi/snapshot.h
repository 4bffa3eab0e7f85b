/*
 * A snapshot is the function's own writable memory and nothing else. The function saves its
 * registers there, and its entry point takes them up again, so the runtime has no part in it.
 */
#pragma once

#include "abi/gate.h"
#include "abi/guest.h"

#define GUEST_SEED (GUEST_INFO + 0xf00)
#define GUEST_MAX_HOT 24

struct guest_seed {
    /* From the loader. A seed only runs sure_init, says READY, and then leaves its memory alone. */
    uint64_t is_seed;
    /* From the seed: addresses that each clone will write. Copying them first saves it faults. */
    uint64_t hot[GUEST_MAX_HOT];
};

_Static_assert(GUEST_INFO + sizeof(struct sure_info) <= GUEST_SEED &&
                   GUEST_SEED + sizeof(struct guest_seed) <= GUEST_INFO + SURE_PAGE,
               "the two share a page");
