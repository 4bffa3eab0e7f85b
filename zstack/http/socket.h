/* Byte streams on kernel sockets. Nothing else in this folder makes a socket call. */
#pragma once

#include <ev.h>
#include <netinet/in.h>
#include <sys/types.h>
#include <sys/uio.h>

enum socket_event {
    SOCKET_GONE = 0, /* nothing can reach the peer any more */
    SOCKET_READABLE = EV_READ,
    SOCKET_WRITABLE = EV_WRITE,
};

struct socket {
    ev_io io;
    enum socket_event awaited;
    char peer[INET6_ADDRSTRLEN]; /* its IP address; empty on a Unix socket */
    /* Runs again and again while the awaited event holds. It may close the socket. */
    void (*ready)(struct socket *socket, enum socket_event event);
};

/* Supplies a socket with `ready` set, for a new client; NULL turns that client away. */
typedef struct socket *socket_factory(void *context);

/* Accepts for as long as the process runs. New sockets await SOCKET_READABLE. 0 or -errno. */
int socket_listen(int fd, socket_factory *factory, void *context);

/* Costs nothing unless the event changes. */
void socket_await(struct socket *socket, enum socket_event event);
/* Returns a count, 0 once the peer has sent its last byte, or -errno; -EAGAIN is no fault. */
ssize_t socket_read(struct socket *socket, char *data, size_t size);
/* Returns a count, which is 0 while there is no room, or -errno. */
ssize_t socket_write(struct socket *socket, struct iovec *parts, size_t count);
void socket_end_writing(struct socket *socket);
void socket_close(struct socket *socket);
void socket_reset_on_close(struct socket *socket);
