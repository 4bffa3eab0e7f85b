/*
 * Sockets on F-Stack, which takes its port and address from its own configuration file. It copies
 * what it sends, and it polls: its loop runs ours.
 */
#include "tcp/stack.h"

#include <arpa/inet.h>
#include <errno.h>
#include <ff_api.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#define BATCH 128
#define MAX_FD (1 << 20)
#define BACKLOG 32767

/* FreeBSD's own numbers, which F-Stack's installed headers leave out. */
#define BSD_FIONWRITE 0x40046677UL
static const int tcp_states_sysctl[] = {4, AF_INET, IPPROTO_TCP, 16}; /* net.inet.tcp.states */
enum { BSD_FIN_WAIT_1 = 6, BSD_CLOSING, BSD_LAST_ACK, BSD_TCP_STATES = 11 };

struct listener {
    socket_factory *factory;
    void *context;
};

/* By descriptor, since a callback may close a socket that has an event in the same batch. */
static struct socket *sockets[MAX_FD];
static int queue, highest_fd;

static void watch(int fd, short filter, unsigned short flags, struct listener *listener)
{
    struct kevent change = {.ident = fd, .filter = filter, .flags = flags, .udata = listener};
    ff_kevent(queue, &change, 1, NULL, 0, NULL);
}

static void fstack_await(struct socket *socket, enum socket_event event)
{
    /* Unless reads are awaited, their filter tells only of changes, and so of a reset. */
    int fd = socket->io.fd;
    socket->awaited = event;
    watch(fd, EVFILT_READ, EV_DELETE, NULL);
    watch(fd, EVFILT_READ, EV_ADD | (event & SOCKET_READABLE ? 0 : EV_CLEAR), NULL);
    watch(fd, EVFILT_WRITE, event & SOCKET_WRITABLE ? EV_ADD : EV_DELETE, NULL);
}

static ssize_t fstack_read(struct socket *socket, char *data, size_t size)
{
    ssize_t count = ff_read(socket->io.fd, data, size);
    return count < 0 ? -errno : count;
}

static ssize_t fstack_write(struct socket *socket, struct iovec *parts, size_t count)
{
    struct iovec used_up[BATCH]; /* ff_writev changes its vector */
    count = MIN(count, BATCH);
    memcpy(used_up, parts, count * sizeof *parts);
    ssize_t sent = ff_writev(socket->io.fd, used_up, (int)count);
    return sent >= 0 ? sent : errno == EAGAIN ? 0 : -errno;
}

static void fstack_end_writing(struct socket *socket)
{
    ff_shutdown(socket->io.fd, SHUT_WR);
}

static void fstack_close(struct socket *socket)
{
    sockets[socket->io.fd] = NULL;
    ff_close(socket->io.fd);
}

static void fstack_reset_on_close(struct socket *socket)
{
    ff_setsockopt(socket->io.fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1},
                  sizeof(struct linger));
}

static const struct socket_carrier carrier = {
    .await = fstack_await,
    .read = fstack_read,
    .write = fstack_write,
    .end_writing = fstack_end_writing,
    .close = fstack_close,
    .reset_on_close = fstack_reset_on_close,
};

/* Returns the descriptor, ready for use; or closes it and returns -errno. */
static int prepare(int fd)
{
    if (fd < 0)
        return -errno;
    if (fd < MAX_FD && ff_ioctl(fd, FIONBIO, &(int){1}) == 0) {
        ff_setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
        return fd;
    }
    ff_close(fd);
    return -EMFILE;
}

static void adopt(struct socket *socket, int fd, struct in_addr peer, enum socket_event event)
{
    sockets[fd] = socket;
    highest_fd = MAX(highest_fd, fd);
    socket->carrier = &carrier;
    socket->io.fd = fd;
    inet_ntop(AF_INET, &peer, socket->peer, sizeof socket->peer);
    fstack_await(socket, event);
}

static void accept_some(int listening, const struct listener *listener)
{
    struct sockaddr_in peer;
    for (int i = 0; i < BATCH; i++) {
        int fd = prepare(
            ff_accept(listening, (struct linux_sockaddr *)&peer, &(socklen_t){sizeof peer}));
        if (fd < 0)
            return;
        struct socket *socket = listener->factory(listener->context);
        if (socket)
            adopt(socket, fd, peer.sin_addr, SOCKET_READABLE);
        else
            ff_close(fd);
    }
}

static void notify(struct socket *socket, const struct kevent *event)
{
    enum socket_event kind = event->filter == EVFILT_READ ? SOCKET_READABLE : SOCKET_WRITABLE;
    if (kind & socket->awaited)
        socket->ready(socket, kind);
    else if (event->flags & EV_EOF && event->fflags)
        socket->ready(socket, SOCKET_GONE);
}

static int turn(void *unused)
{
    (void)unused;
    struct kevent events[BATCH];
    int count = ff_kevent(queue, NULL, 0, events, BATCH, NULL); /* which never waits */
    for (const struct kevent *event = events; event < events + count; event++) {
        if (event->udata)
            accept_some((int)event->ident, event->udata);
        else if (sockets[event->ident])
            notify(sockets[event->ident], event);
    }
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    return 0;
}

static void take_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    ff_run(turn, NULL);
}

static bool has_address(struct in_addr address)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_addr = address};
    int fd = ff_socket(AF_INET, SOCK_STREAM, 0);
    bool is_bound = ff_bind(fd, (struct linux_sockaddr *)&own, sizeof own) == 0;
    ff_close(fd);
    return is_bound;
}

static const char *fstack_open(const struct stack_settings *settings)
{
    static ev_timer start;
    char *argv[] = {"sure-gateway", "--conf", (char *)settings->name, "--proc-type=primary", NULL};
    if (access(settings->name, R_OK) < 0)
        return "it cannot be read; give the path of F-Stack's config.ini";
    dup2(STDERR_FILENO, STDOUT_FILENO); /* where F-Stack says what is wrong with that file */
    setlinebuf(stdout);
    ff_init(sizeof argv / sizeof *argv - 1, argv); /* which exits if it fails */
    if ((queue = ff_kqueue()) < 0)
        return "F-Stack has no memory; raise `memory` in that file";
    if (!has_address(settings->address))
        return "no port in it has --dpdk-address as its `addr`; make the two the same";
    ev_timer_init(&start, take_over, 0, 0);
    ev_timer_start(EV_DEFAULT, &start);
    return NULL;
}

static int fstack_listen(uint16_t port, socket_factory *factory, void *context)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = prepare(ff_socket(AF_INET, SOCK_STREAM, 0));
    if (fd < 0)
        return fd;
    struct listener *listener = NULL;
    if (ff_bind(fd, (struct linux_sockaddr *)&own, sizeof own) < 0 || ff_listen(fd, BACKLOG) < 0 ||
        !(listener = malloc(sizeof *listener))) {
        int error = -errno;
        ff_close(fd);
        return error;
    }
    *listener = (struct listener){factory, context};
    watch(fd, EVFILT_READ, EV_ADD, listener);
    return 0;
}

static int fstack_connect(struct socket *socket, struct in_addr address, uint16_t port)
{
    struct sockaddr_in peer = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = address};
    int fd = prepare(ff_socket(AF_INET, SOCK_STREAM, 0));
    if (fd < 0)
        return fd;
    if (ff_connect(fd, (struct linux_sockaddr *)&peer, sizeof peer) < 0 && errno != EINPROGRESS) {
        int error = -errno;
        ff_close(fd);
        return error;
    }
    adopt(socket, fd, address, SOCKET_WRITABLE);
    return 0;
}

static bool fstack_is_sending(void)
{
    for (int fd = 0, queued; fd <= highest_fd; fd++)
        if (sockets[fd] && ff_ioctl_freebsd(fd, BSD_FIONWRITE, &queued) == 0 && queued)
            return true;
    /* A closed socket has no descriptor, but stays in these until its FIN is acknowledged. */
    uint64_t in_state[BSD_TCP_STATES] = {0};
    ff_sysctl(tcp_states_sysctl, sizeof tcp_states_sysctl / sizeof *tcp_states_sysctl, in_state,
              &(size_t){sizeof in_state}, NULL, 0);
    return in_state[BSD_FIN_WAIT_1] || in_state[BSD_CLOSING] || in_state[BSD_LAST_ACK];
}

const struct tcp_stack tcp_stack = {
    .open = fstack_open,
    .listen = fstack_listen,
    .connect = fstack_connect,
    .is_sending = fstack_is_sending,
};
