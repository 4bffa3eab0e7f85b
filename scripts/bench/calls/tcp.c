/*
 * tcp echo|reader SIZE CONNECTIONS MS CLIENT_CPU SERVER_CPU
 *
 * The driver's loop between two processes on loopback. Prints the microseconds for each call.
 * A small call costs each side one send, one recv and at most one epoll_wait.
 */
#include "pair.h"
#include "payload.h"
#include "window.h"
#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#define MAX_CONNECTIONS 256

struct connection {
    int socket;
    bool sending;
    size_t moved; /* bytes of the current message */
    uint64_t *words;
    struct payload payload; /* the client's */
};

static struct connection connections[MAX_CONNECTIONS];
static size_t size, connection_count;
static bool read_all;
static struct window window;

/* Buffer sizes are left alone: the kernel's tuning goes higher than SO_SNDBUF may. */
static int tuned_socket(void)
{
    int fd = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
    must(setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)), "TCP_NODELAY");
    /* Always allowed, and it never paces, as BBR would where that is the default. */
    must(setsockopt(fd, IPPROTO_TCP, TCP_CONGESTION, "reno", sizeof "reno"), "TCP_CONGESTION");
    return fd;
}

static void connect_pairs(int *clients, int *servers)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr *generic = (struct sockaddr *)&address;
    socklen_t length = sizeof address;
    int listener = tuned_socket(); /* accepted sockets inherit its options */
    must(bind(listener, generic, length), "bind");
    must(listen(listener, 1), "listen");
    must(getsockname(listener, generic, &length), "getsockname");
    for (size_t i = 0; i < connection_count; i++) {
        clients[i] = tuned_socket();
        must(connect(clients[i], generic, length), "connect");
        servers[i] = must(accept(listener, NULL, NULL), "accept");
    }
    close(listener);
}

/* Takes one end of each pair, and returns an epoll set that never needs changing. */
static int adopt(const int *own, const int *others)
{
    size_t total = size * connection_count;
    char *buffers = mmap(NULL, total, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (buffers == MAP_FAILED)
        err(1, "mmap");
    madvise(buffers, total, MADV_HUGEPAGE); /* where the machine has them */

    int poller = must(epoll_create1(0), "epoll_create1");
    for (size_t i = 0; i < connection_count; i++) {
        close(others[i]);
        connections[i] = (struct connection){.socket = own[i], .words = (void *)&buffers[i * size]};
        struct epoll_event event = {EPOLLIN | EPOLLOUT | EPOLLET, {.ptr = &connections[i]}};
        must(epoll_ctl(poller, EPOLL_CTL_ADD, own[i], &event), "epoll_ctl");
    }
    return poller;
}

/* Moves what it can of the message. Returns true, and turns round, once all of it has moved. */
static bool transfer(struct connection *connection)
{
    while (connection->moved < size) {
        char *rest = (char *)connection->words + connection->moved;
        size_t left = size - connection->moved;
        ssize_t moved = connection->sending ? send(connection->socket, rest, left, MSG_DONTWAIT)
                                            : recv(connection->socket, rest, left, MSG_DONTWAIT);
        if (moved < 0 && errno == EAGAIN)
            return false;
        if (moved <= 0)
            errx(1, "the other process has gone");
        connection->moved += moved;
    }
    connection->moved = 0;
    connection->sending = !connection->sending;
    return true;
}

/* `handle` gets each whole message, and says whether to send it back or stop using the link. */
static void exchange(int poller, bool (*handle)(struct connection *))
{
    struct epoll_event events[MAX_CONNECTIONS];
    for (size_t active = connection_count; active;) {
        int count = must(epoll_wait(poller, events, MAX_CONNECTIONS, -1), "epoll_wait");
        for (int i = 0; i < count; i++) {
            struct connection *connection = events[i].data.ptr;
            if (!transfer(connection) || !connection->sending)
                continue;
            if (handle(connection))
                transfer(connection);
            else
                active--;
        }
    }
}

static bool handle_request(struct connection *connection)
{
    payload_sign(connection->words, size, read_all);
    return true;
}

static bool handle_reply(struct connection *connection)
{
    bool more = window_count(&window);
    if (!payload_check(&connection->payload, connection->words, !more))
        errx(1, "wrong reply");
    payload_stamp(&connection->payload, connection->words);
    return more;
}

static void run_client(int poller, unsigned ms)
{
    for (size_t i = 0; i < connection_count; i++) {
        struct connection *connection = &connections[i];
        connection->payload = payload_fill(connection->words, size, read_all, i);
        payload_stamp(&connection->payload, connection->words);
        connection->sending = true; /* on the first EPOLLOUT */
    }
    window = window_open(ms, connection_count);
    exchange(poller, handle_reply);
}

int main(int argc, char **argv)
{
    if (argc != 7)
        errx(2, "usage: tcp echo|reader SIZE CONNECTIONS MS CLIENT_CPU SERVER_CPU");
    read_all = strcmp(argv[1], "reader") == 0;
    size = number(argv[2]);
    connection_count = number(argv[3]);
    if (size < 2 * sizeof(uint64_t) || connection_count < 1 || connection_count > MAX_CONNECTIONS)
        errx(2, "SIZE must be at least 16, and CONNECTIONS from 1 to %d", MAX_CONNECTIONS);

    int clients[MAX_CONNECTIONS], servers[MAX_CONNECTIONS];
    connect_pairs(clients, servers);
    pid_t server = pair_fork(number(argv[5]), number(argv[6]));
    if (server == 0) {
        exchange(adopt(servers, clients), handle_request); /* until killed */
        return 1;
    }
    run_client(adopt(clients, servers), number(argv[4]));
    pair_stop(server);
    printf("%.9g\n", window.us_each);
    return 0;
}
