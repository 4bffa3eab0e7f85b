/*
 * A command in a session of its own: with no terminal, none of our environment or descriptors, and
 * no life after ours. bubblewrap's --die-with-parent takes hold only once its sandbox is built.
 */
#pragma once

#include <sys/types.h>

/* The leader exits with the command's status, or with this plus the signal that ended it. */
#define SESSION_SIGNALLED 128
/* Where a command finds `extra`, unless that is -1. */
#define SESSION_EXTRA_FD 3
#define SESSION_EXTRA_FD_TEXT "3"

/* The first word is a path. Returns the leader's id or -errno. */
pid_t session_start(char *const *command, char *const *environment, int output, int extra);

/* Kills and reaps the leader and all that is left. */
void session_end(pid_t leader);
