/* Messages and descriptors between the agent and its child processes, on a SOCK_SEQPACKET pair. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define CHANNEL_CHILD_FD 3 /* where a child finds its end */
#define CHANNEL_MAX_FDS 6

/* Returns 0 or -errno. */
int channel_send(int channel, const void *message, size_t size, const int *fds, size_t fd_count);

/*
 * Receives a message of exactly `size` bytes and fills `fds`, with -1 for those that did not come.
 * Returns 0; -EPIPE once the peer has gone; -EPROTO for another size; or -errno.
 */
int channel_receive(int channel, void *message, size_t size, int *fds, size_t fd_count);

/* Whether the other end of any Unix socket is this user's or root's. A file's mode can be changed.
 */
bool channel_peer_is_owner(int socket);
