/* The carrier that is the kernel's own sockets. */
#include "tcp/kernel.h"

#include "host/channel.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#define BATCH 64         /* accepts or hang-ups in one turn of the loop */
#define ACCEPT_PAUSE 0.1 /* seconds */
#define MOST_JOINED 2048 /* bytes */

struct listener {
    ev_io io;
    ev_timer pause;
    socket_factory *factory;
    void *context;
    bool owner_only; /* as every Unix socket is */
};

/* libev cannot wait for a hang-up alone, so sockets that await one sit in an epoll set of ours. */
static ev_io hangups;

static void on_io(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop;
    struct socket *socket = io->data;
    socket->ready(socket, events & EV_ERROR ? SOCKET_GONE : events & SOCKET_EITHER);
}

static void on_hangups(struct ev_loop *loop, ev_io *io, int events)
{
    (void)loop, (void)events;
    struct epoll_event gone[BATCH];
    for (int i = epoll_wait(io->fd, gone, BATCH, 0); i-- > 0;) {
        struct socket *socket = gone[i].data.ptr;
        socket->ready(socket, SOCKET_GONE);
    }
}

static void watch(struct socket *socket, int fd, enum socket_event event)
{
    socket->awaited = event;
    ev_io_init(&socket->io, on_io, fd, event);
    socket->io.data = socket;
    if (event != SOCKET_GONE)
        ev_io_start(EV_DEFAULT, &socket->io);
    else /* if this fails, the next write finds the hang-up */
        epoll_ctl(hangups.fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){.data.ptr = socket});
}

static void unwatch(struct socket *socket)
{
    if (socket->awaited != SOCKET_GONE)
        ev_io_stop(EV_DEFAULT, &socket->io);
    else
        epoll_ctl(hangups.fd, EPOLL_CTL_DEL, socket->io.fd, NULL);
}

static void kernel_await(struct socket *socket, enum socket_event event)
{
    unwatch(socket);
    watch(socket, socket->io.fd, event);
}

static ssize_t kernel_read(struct socket *socket, char *data, size_t size)
{
    ssize_t count = recv(socket->io.fd, data, size, 0);
    return count < 0 ? -errno : count;
}

/* The kernel takes longer to fetch a list of small parts than it takes to join them here. */
static ssize_t send_parts(int fd, struct iovec *parts, size_t count)
{
    if (count == 1)
        return send(fd, parts->iov_base, parts->iov_len, MSG_NOSIGNAL);
    char joined[MOST_JOINED];
    size_t size = 0;
    for (const struct iovec *part = parts; part < parts + count; size += part++->iov_len) {
        if (part->iov_len > sizeof joined - size)
            return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count},
                           MSG_NOSIGNAL);
        if (part->iov_len)
            memcpy(joined + size, part->iov_base, part->iov_len);
    }
    return send(fd, joined, size, MSG_NOSIGNAL);
}

static ssize_t kernel_write(struct socket *socket, struct iovec *parts, size_t count)
{
    ssize_t sent = send_parts(socket->io.fd, parts, count);
    return sent >= 0 ? sent : errno == EAGAIN ? 0 : -errno;
}

static void kernel_end_writing(struct socket *socket)
{
    shutdown(socket->io.fd, SHUT_WR);
}

static void kernel_close(struct socket *socket)
{
    unwatch(socket);
    close(socket->io.fd);
}

static void kernel_reset_on_close(struct socket *socket)
{
    setsockopt(socket->io.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
               sizeof(struct linger));
}

static const struct socket_carrier kernel = {
    .await = kernel_await,
    .read = kernel_read,
    .write = kernel_write,
    .end_writing = kernel_end_writing,
    .close = kernel_close,
    .reset_on_close = kernel_reset_on_close,
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static void name_peer(struct socket *socket, const union address *peer)
{
    const struct in6_addr *v6 = &peer->v6.sin6_addr;
    socket->peer[0] = 0;
    if (peer->any.sa_family == AF_INET)
        inet_ntop(AF_INET, &peer->v4.sin_addr, socket->peer, sizeof socket->peer);
    else if (peer->any.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(v6))
        inet_ntop(AF_INET, &v6->s6_addr32[3], socket->peer, sizeof socket->peer);
    else if (peer->any.sa_family == AF_INET6)
        inet_ntop(AF_INET6, v6, socket->peer, sizeof socket->peer);
}

static int open_stream(int family)
{
    return socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void adopt(struct socket *socket, int fd, const union address *peer, enum socket_event event)
{
    socket->carrier = &kernel;
    socket->suits_crew = true;
    name_peer(socket, peer);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* Unix sockets refuse it */
    watch(socket, fd, event);
}

/* Returns 0 or -errno. */
static int accept_one(struct listener *listener)
{
    union address peer = {0};
    int fd = accept4(listener->io.fd, &peer.any, &(socklen_t){sizeof peer},
                     SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0)
        return errno == ECONNABORTED ? 0 : -errno;
    if (listener->owner_only && !channel_peer_is_owner(fd)) {
        close(fd);
        return 0;
    }
    struct socket *socket = listener->factory(listener->context);
    if (!socket) {
        close(fd);
        return -ENOMEM;
    }
    adopt(socket, fd, &peer, SOCKET_READABLE);
    return 0;
}

static void on_clients(struct ev_loop *loop, ev_io *io, int events)
{
    (void)events;
    struct listener *listener = io->data;
    int error = 0;
    for (int i = 0; i < BATCH && !error; i++)
        error = accept_one(listener);
    if (error && error != -EAGAIN) {
        /* Out of descriptors or memory, the listener stays readable and the loop would spin. */
        ev_io_stop(loop, io);
        ev_timer_set(&listener->pause, ACCEPT_PAUSE, 0);
        ev_timer_start(loop, &listener->pause);
    }
}

static void on_pause_over(struct ev_loop *loop, ev_timer *pause, int events)
{
    (void)events;
    struct listener *listener = pause->data;
    ev_io_start(loop, &listener->io);
}

static int watch_hangups(void)
{
    if (ev_is_active(&hangups))
        return 0;
    int set = epoll_create1(EPOLL_CLOEXEC);
    if (set < 0)
        return -errno;
    ev_io_init(&hangups, on_hangups, set, EV_READ);
    ev_io_start(EV_DEFAULT, &hangups);
    return 0;
}

int kernel_connect(struct socket *socket, const char *address, uint16_t port)
{
    union address peer = {.v4 = {.sin_family = AF_INET, .sin_port = htons(port)}};
    if (inet_pton(AF_INET, address, &peer.v4.sin_addr) != 1) {
        peer.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(port)};
        if (inet_pton(AF_INET6, address, &peer.v6.sin6_addr) != 1)
            return -EINVAL;
    }
    int error = watch_hangups();
    if (error)
        return error;
    int fd = open_stream(peer.any.sa_family);
    if (fd < 0)
        return -errno;
    if (connect(fd, &peer.any, sizeof peer) < 0 && errno != EINPROGRESS) {
        error = -errno;
        close(fd);
        return error;
    }
    adopt(socket, fd, &peer, SOCKET_WRITABLE);
    return 0;
}

int kernel_listen(int fd, socket_factory *factory, void *context)
{
    int error = watch_hangups();
    if (error)
        return error;
    struct listener *listener = malloc(sizeof(*listener));
    if (!listener)
        return -ENOMEM;
    int family = AF_UNIX;
    getsockopt(fd, SOL_SOCKET, SO_DOMAIN, &family, &(socklen_t){sizeof family});
    *listener =
        (struct listener){.factory = factory, .context = context, .owner_only = family == AF_UNIX};
    ev_io_init(&listener->io, on_clients, fd, EV_READ);
    ev_init(&listener->pause, on_pause_over);
    listener->io.data = listener->pause.data = listener;
    ev_io_start(EV_DEFAULT, &listener->io);
    return 0;
}
