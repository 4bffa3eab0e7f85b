/*
 * Threads that share the work of single connections with the event loop: reads, writes and TLS.
 * Once a turn, the loop and the crew do the `work` of all chores that wait, and nothing else runs
 * until the last is over. The loop then calls each `done`, in the order in which they came.
 *
 * So `work` may read what the gateway shares, but may write only to its own connection, and not
 * touch libev. A connection has one chore, which keeps its bytes in order.
 */
#pragma once

#include "contract/orders.h"

#include <stdbool.h>
#include <sys/queue.h>

/* Zeroed is not waiting. */
struct chore {
    TAILQ_ENTRY(chore) link;
    const struct chore_kind *kind; /* NULL unless it waits */
};

struct chore_kind {
    void (*work)(struct chore *chore);
    /* It may add or free its own chore, but no other. */
    void (*done)(struct chore *chore);
};

/* `threads` counts the loop's. With 0, the load decides. */
void crew_start(unsigned threads);
/* While it is not, a caller does better to do its work at once. */
bool crew_is_at_hand(void);

void crew_add(struct chore *chore, const struct chore_kind *kind);
/* Does nothing to one that is not waiting. */
void crew_cancel(struct chore *chore);

static inline bool chore_is_waiting(const struct chore *chore)
{
    return chore->kind;
}
