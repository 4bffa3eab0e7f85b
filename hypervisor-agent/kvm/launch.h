/*
 * Between the agent and the built-in monitor, over a channel. The agent sends a struct launch.
 * After that, the monitor sends a seat's number whenever its guest rings a doorbell that it does
 * not have yet, and the agent sends the number back, with the doorbell if the two share a link.
 */
#pragma once

#include "image/snapshot.h"

#define LAUNCH_PROGRAM "sure-kvm"

/* The monitor then only tries KVM and its jail. It exits with 1, JAIL_REFUSED or a sum of these. */
#define LAUNCH_PROBE "probe"
enum { PROBE_WORKS = 2, PROBE_HAS_KEYS = 4 };

enum launch_fd {
    LAUNCH_TEMPLATE,
    LAUNCH_POOL,
    LAUNCH_OWN_DOORBELL,
    LAUNCH_AGENT_DOORBELL,
    LAUNCH_CALLER_DOORBELL,
    LAUNCH_SNAPSHOT, /* left out if there is none */
    LAUNCH_FD_COUNT,
};

enum launch_kind {
    LAUNCH_INSTANCE,
    LAUNCH_SEED,  /* it writes the snapshot, where an instance copies on write */
    LAUNCH_BLANK, /* only a template's base, and the RAM to allow for. Another launch follows */
};

struct launch {
    enum launch_kind kind;
    struct template_shape shape;
    struct snapshot_extents snapshot;
    uint32_t seat;
    uint32_t caller_seat; /* whose request the instance is started for */
};
