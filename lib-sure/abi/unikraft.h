/* What the agent and a Unikraft image that holds lib-sure agree on, beyond the pool. */
#pragma once

#include "abi/gate.h"
#include "abi/wire.h"

/*
 * Such an image brings its own runtime, so it must have been built with the node's geometry, and
 * a change to abi/wire.h needs a new SURE_ABI_VERSION too. The stamp lies among the image's
 * constants, since Unikraft's link has no note segment. Its first two fields never move.
 */
struct unikraft_stamp {
    char magic[28];
    uint32_t abi_version;
    uint64_t pool_size;
    uint32_t cell_size, step, max_links, reserved;
};

#define UNIKRAFT_STAMP                                                                    \
    {                                                                                     \
        "\x7flib-sure on Unikraft\x7f", SURE_ABI_VERSION, SURE_POOL_SIZE, SURE_CELL_SIZE, \
            SURE_STEP, CONFIG_SURE_MAX_LINKS, 0                                           \
    }

/* The image's only boot module. Unlike a command line, other users cannot read it. */
struct unikraft_arguments {
    struct unikraft_stamp stamp;
    uint64_t ticks_per_ms;
    uint32_t name_count, env_count;
    char strings[]; /* the app's name, its functions' names, then NAME=value: each with its NUL */
};
