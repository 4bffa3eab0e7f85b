/*
 * How an image starts as a process: what the agent gives it, and how its bootstrap enters the
 * node's runtime. Images are built against this file, so a change needs a new SURE_ABI_VERSION.
 *
 * The process lays its memory out as a VM does (abi/guest.h), but for a shift that the bootstrap
 * chooses. The runtime is position-independent and goes at GUEST_RUNTIME.
 */
#pragma once

#include "abi/gate.h"

enum native_fd {
    /* Brings a struct native_launch; then seats, each a uint32_t that comes with its doorbell. */
    NATIVE_CHANNEL = 3,
    NATIVE_RUNTIME,
    NATIVE_POOL,
    NATIVE_OWN_DOORBELL,
    NATIVE_AGENT_DOORBELL,
    NATIVE_OUTPUT, /* to the function's log */
    NATIVE_FOLDER, /* empty and its own, for its `files` */
};

struct native_launch {
    uint64_t memory; /* the manifest's */
    uint64_t ticks_per_ms;
    uint32_t seat;
    uint32_t gated;
    char app[SURE_MAX_NAME + 1];
};

/*
 * The runtime's ELF entry. If `gated`, its segments carry MPK_RUNTIME_KEY. It fills in the struct
 * sure_info and returns with the function's rights. Returns 0 or -errno.
 */
typedef int native_entry(const struct native_launch *launch, uint64_t shift);

_Static_assert(sizeof(struct native_launch) == 88 && SURE_ABI_VERSION == 2,
               "the ABI has changed: give it a new version");
