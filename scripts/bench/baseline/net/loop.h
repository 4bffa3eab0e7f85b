/* A process's one epoll set. Here and in its users, a failed step ends the program. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct watcher {
    int fd;
    /* It may close and free its own watcher, but no other. */
    void (*ready)(struct watcher *watcher, uint32_t events);
};

/* Level-triggered, for reading. Closing the descriptor ends it. */
void loop_watch(struct watcher *watcher);
void loop_watch_writing(struct watcher *watcher, bool wanted);

/* Readable while a watcher is ready. -1 if there has never been a watcher. */
int loop_descriptor(void);

/* Waits for ready watchers, unless some are left from last time. -1 is without limit. */
void loop_wait(int timeout_ms);
/* Runs one ready watcher. False if none is left. */
bool loop_step(void);

/* Monotonic, in nanoseconds. */
uint64_t loop_now(void);
