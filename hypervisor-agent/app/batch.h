/* Runs jobs, but spares each whose product is at hand: from a twin among them, or the cache. */
#pragma once

#include "app/cache.h"

struct batch_plan {
    struct digest key;
    const struct job *maker; /* this job, or an earlier one with its key; NULL with no key */
};

/* Set the first two. It serves one batch after another. */
struct batch {
    struct cache *cache;
    const struct sandbox *sandbox;
    void *makers; /* a plan for each key */

    /* With inputs of its own, since a look after its start cannot tell what it has read. */
    struct {
        const struct job *job;
        struct batch_plan plan;
        struct inputs inputs;
    } early;
};

/*
 * Starts one job of the next batch_run now, unless it is spared, so that it works while the others
 * are looked at. False if it cannot start.
 */
bool batch_start_early(struct batch *batch, struct job *job);

/* As jobs_run. */
bool batch_run(struct batch *batch, struct job *jobs, size_t count);

/* For a batch_start_early that no batch_run follows. Harmless at other times. */
void batch_end(struct batch *batch);
