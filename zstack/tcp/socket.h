/*
 * Byte streams. A protocol sees only this; a carrier, such as the kernel's TCP or TLS on another
 * socket, moves the bytes. No protocol makes a socket call of its own.
 */
#pragma once

#include <ev.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>
#include <sys/uio.h>

enum socket_event {
    SOCKET_GONE = 0, /* nothing can reach the peer any more */
    SOCKET_READABLE = EV_READ,
    SOCKET_WRITABLE = EV_WRITE,
    SOCKET_EITHER = EV_READ | EV_WRITE, /* `ready` is told which hold: one, or both at once */
};

/*
 * Memory that a carrier may send from instead of copying it. The lender starts with one hold, and
 * drops it when it will write no more of that memory. A carrier holds it until the peer has
 * acknowledged the bytes and the port has let go of them, which may be after socket_close.
 */
struct socket_loan {
    unsigned holds;
    /* Runs as the last hold goes, perhaps inside any socket's call: it may free, and no more. */
    void (*returned)(struct socket_loan *loan);
};

static inline void socket_loan_drop(struct socket_loan *loan)
{
    if (!--loan->holds)
        loan->returned(loan);
}

struct socket {
    const struct socket_carrier *carrier;
    union { /* the carrier's own */
        ev_io io;
        void *state;
    };
    enum socket_event awaited;
    bool rereads_loans; /* for a checksum, so bytes that change can stall the connection */
    bool suits_crew;    /* its reads and writes share nothing with other sockets */
    bool is_encrypted;
    char peer[INET6_ADDRSTRLEN]; /* its IP address; empty on a Unix socket */
    /* Runs again and again while the awaited event holds. It may close the socket. */
    void (*ready)(struct socket *socket, enum socket_event event);
};

/* Each does what the function of its name does, below. None calls `ready`. */
struct socket_carrier {
    void (*await)(struct socket *socket, enum socket_event event); /* and sets `awaited` */
    ssize_t (*read)(struct socket *socket, char *data, size_t size);
    ssize_t (*write)(struct socket *socket, struct iovec *parts, size_t count);
    /* NULL in one that always copies. */
    ssize_t (*write_lent)(struct socket *socket, struct iovec *parts,
                          struct socket_loan *const *loans, size_t count);
    /* Does what reads and writes leave to the loop's thread. NULL in one where they leave nothing.
     */
    void (*settle)(struct socket *socket);
    void (*end_writing)(struct socket *socket);
    void (*close)(struct socket *socket);
    void (*reset_on_close)(struct socket *socket);
};

/*
 * Supplies a socket with `ready` set, for a new client; NULL turns that client away. The carrier
 * then fills in the rest, and the socket awaits SOCKET_READABLE.
 */
typedef struct socket *socket_factory(void *context);

/* Accepts from one of the agent's listeners for as long as the process runs. 0 or -errno. */
int socket_listen(int fd, socket_factory *factory, void *context);

/* Before an exit. The agent closes the kernel's listeners, and the kernel goes on sending. */
void sockets_refuse_clients(void);
bool sockets_would_lose_bytes(void);

/*
 * Starts to connect a socket, whose `ready` is set, to a numeric address, on the stack that the
 * descriptor `listener` is served by. It then awaits SOCKET_WRITABLE, which comes once it is
 * connected; a failure comes as SOCKET_GONE, or as the error of a read or write. There is no
 * timeout. Returns 0; or -errno, with nothing to close.
 */
int socket_connect(struct socket *socket, int listener, const char *address, uint16_t port);

/* Costs nothing unless the event changes. */
static inline void socket_await(struct socket *socket, enum socket_event event)
{
    if (event != socket->awaited)
        socket->carrier->await(socket, event);
}

/* For the work of a chore (crew.h), whose `done` then calls socket_settle. Otherwise as below. */
static inline ssize_t socket_read_apart(struct socket *socket, char *data, size_t size)
{
    return socket->carrier->read(socket, data, size);
}

static inline ssize_t socket_write_apart(struct socket *socket, struct iovec *parts, size_t count)
{
    return socket->carrier->write(socket, parts, count);
}

static inline void socket_settle(struct socket *socket)
{
    if (socket->carrier->settle)
        socket->carrier->settle(socket);
}

/* Returns a count, 0 once the peer has sent its last byte, or -errno; -EAGAIN is no fault. */
static inline ssize_t socket_read(struct socket *socket, char *data, size_t size)
{
    ssize_t result = socket_read_apart(socket, data, size);
    socket_settle(socket);
    return result;
}

/*
 * Returns a count, which is 0 while there is no room, or -errno. The next write must begin with
 * all that this one left, though from any address: a carrier may have copied some of it already.
 */
static inline ssize_t socket_write(struct socket *socket, struct iovec *parts, size_t count)
{
    ssize_t result = socket_write_apart(socket, parts, count);
    socket_settle(socket);
    return result;
}

/* The same, but parts[i] lies in the memory of loans[i], unless that is NULL. */
static inline ssize_t socket_write_lent(struct socket *socket, struct iovec *parts,
                                        struct socket_loan *const *loans, size_t count)
{
    if (!socket->carrier->write_lent)
        return socket_write(socket, parts, count);
    return socket->carrier->write_lent(socket, parts, loans, count);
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
