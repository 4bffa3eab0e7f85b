/* A program that the agent starts. It dies with the agent, and has nothing else of the agent's. */
#pragma once

#include <ev.h>
#include <stddef.h>

#define CHILD_MAX_FDS 6

struct child_plan {
    char *const *argv;   /* the first is a path */
    char *const *env;    /* or NULL for none */
    int channel_type;    /* the child's end of a socket pair of this type is CHANNEL_CHILD_FD */
    const int *more_fds; /* which get the numbers after that */
    size_t more_fd_count;
};

struct child {
    void *owner;
    void (*readable)(struct child *); /* or NULL, if the child never writes to the channel */
    /* The channel is closed by then, and the child may be freed. */
    void (*exited)(struct child *, int wait_status);
    ev_io channel;
    ev_child process;
};

/* Before the agent has many descriptors, so that a start costs the same however many it gets. */
void child_reserve_slots(void);

/* These return 0 or -errno. */
int child_start(struct child *child, const struct child_plan *plan);
/* Starts a program that is installed beside `sure`, with a SOCK_SEQPACKET channel. */
int child_start_own(struct child *child, const char *program);
/* Runs such a program to its end, before the event loop runs. Returns its exit status or -errno.
 */
int child_run_own(const char *program, const char *argument);

/* Makes `child`, which is set up as for child_start, the one that `from` has been. */
void child_move(struct child *child, struct child *from);

/* Sends SIGKILL, unless the process is known to have exited, when its id may be another's. */
void child_kill(struct child *child);
