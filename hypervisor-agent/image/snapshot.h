/*
 * What a seed has left in the function's own writable memory (abi/snapshot.h). The seed decides
 * those bytes and no others: code, the runtime and page tables always come from the template.
 */
#pragma once

#include "abi/snapshot.h"
#include "image/template.h"

/* Each is one more mapping in every clone's start. */
#define SNAPSHOT_MAX_EXTENTS 16

/* Offsets from the start of RAM, which are the same in the file. */
struct snapshot_extents {
    uint32_t count;
    struct ram_range ranges[SNAPSHOT_MAX_EXTENTS];
    uint32_t hot_count;
    struct ram_range hot[GUEST_MAX_HOT]; /* what a clone is sure to write */
};

struct snapshot {
    int file;                        /* a sparse memfd, or 0 for no snapshot */
    struct snapshot_extents extents; /* the parts of it that go over the template */
};

/* Makes the memory for a seed to map shared. Returns 0 or -errno. */
int snapshot_begin(struct snapshot *snapshot, const struct template *template);
/* Once the seed has been killed: seals it for clones to map. Returns 0 or -errno. */
int snapshot_finish(struct snapshot *snapshot, const struct template *template);
void snapshot_free(struct snapshot *snapshot);
