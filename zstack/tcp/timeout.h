/*
 * Timeouts that cost a list operation. All in one queue last equally long, so they expire in the
 * order in which they were set, and one libev timer serves them all.
 */
#pragma once

#include <ev.h>
#include <sys/queue.h>

/* Zeroed is not set. */
struct timeout {
    TAILQ_ENTRY(timeout) link;
    struct timeout_queue *queue;
    double deadline;
};

struct timeout_queue {
    double seconds;
    void (*expired)(struct timeout *timeout); /* which is no longer set */

    /* Start as zero. */
    TAILQ_HEAD(, timeout) timeouts;
    ev_timer timer;
};

/* One that is already in this queue keeps its deadline: to start it again, clear it first. */
void timeout_set(struct timeout *timeout, struct timeout_queue *queue);
void timeout_clear(struct timeout *timeout);
