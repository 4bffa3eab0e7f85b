/*
 * Byte streams. A protocol sees only this; a carrier, such as the kernel's TCP or TLS on another
 * socket, moves the bytes. Nothing else in this folder makes a socket call.
 */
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
    const struct socket_carrier *carrier;
    union { /* the carrier's own */
        ev_io io;
        void *state;
    };
    enum socket_event awaited;
    char peer[INET6_ADDRSTRLEN]; /* its IP address; empty on a Unix socket */
    /* Runs again and again while the awaited event holds. It may close the socket. */
    void (*ready)(struct socket *socket, enum socket_event event);
};

/* Each does what the function of its name does, below. None calls `ready`. */
struct socket_carrier {
    void (*await)(struct socket *socket, enum socket_event event); /* and sets `awaited` */
    ssize_t (*read)(struct socket *socket, char *data, size_t size);
    ssize_t (*write)(struct socket *socket, struct iovec *parts, size_t count);
    void (*end_writing)(struct socket *socket);
    void (*close)(struct socket *socket);
    void (*reset_on_close)(struct socket *socket);
};

/*
 * Supplies a socket with `ready` set, for a new client; NULL turns that client away. The carrier
 * then fills in the rest, and the socket awaits SOCKET_READABLE.
 */
typedef struct socket *socket_factory(void *context);

/* Accepts from a kernel socket for as long as the process runs. 0 or -errno. */
int socket_listen(int fd, socket_factory *factory, void *context);

/* Costs nothing unless the event changes. */
static inline void socket_await(struct socket *socket, enum socket_event event)
{
    if (event != socket->awaited)
        socket->carrier->await(socket, event);
}

/* Returns a count, 0 once the peer has sent its last byte, or -errno; -EAGAIN is no fault. */
static inline ssize_t socket_read(struct socket *socket, char *data, size_t size)
{
    return socket->carrier->read(socket, data, size);
}

/*
 * Returns a count, which is 0 while there is no room, or -errno. The next write must begin with
 * all that this one left, though from any address: a carrier may have copied some of it already.
 */
static inline ssize_t socket_write(struct socket *socket, struct iovec *parts, size_t count)
{
    return socket->carrier->write(socket, parts, count);
}

static inline void socket_end_writing(struct socket *socket)
{
    socket->carrier->end_writing(socket);
}

static inline void socket_close(struct socket *socket)
{
    socket->carrier->close(socket);
}

/* So that the peer cannot take the close for a proper end. */
static inline void socket_reset_on_close(struct socket *socket)
{
    socket->carrier->reset_on_close(socket);
}
