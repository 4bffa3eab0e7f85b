/* A program of ours that the agent starts, with a channel to it and nothing else of the agent's. */
#pragma once

#include <ev.h>

struct child {
    void *owner;
    void (*readable)(struct child *);
    /* The channel is closed by then, and the child may be freed. */
    void (*exited)(struct child *, int wait_status);
    ev_io channel;
    ev_child process;
};

/* Starts a program that is installed beside `sure`. Returns 0 or -errno. */
int child_start(struct child *child, const char *program);
/* Sends SIGKILL, unless the process is known to have exited, when its id may be another's. */
void child_kill(struct child *child);
