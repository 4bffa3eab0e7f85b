/*
 * Both ends of an echo, on the gateway's own sockets.
 *
 *   zstack-echo STACK INTERFACE ADDRESS         serves, by reference on port 7 and copying on 8
 *   zstack-echo STACK INTERFACE ADDRESS SERVER  for each line "PORT SIZE SECONDS" of its input,
 *       prints the echoes a second, and the bytes that its stack copied for each byte echoed
 */
#include "tcp/stack.h"

#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#define CONNECTIONS 64
#define MAX_SIZE 65536
#define LENDING_PORT 7
#define COPYING_PORT 8
#define WARM_UP_SHARE 0.2

struct buffer {
    struct socket_loan loan; /* first */
    struct buffer *next_free;
    char data[MAX_SIZE];
};

struct end {
    struct socket socket;  /* first */
    struct buffer *buffer; /* what it is sending */
    size_t size, sent, received;
    bool lends;
};

static struct buffer *free_buffers, *pattern;
static const uint64_t none, *bytes_copied = &none;
static uint64_t echoes;

static void on_returned(struct socket_loan *loan)
{
    struct buffer *buffer = (struct buffer *)loan;
    memset(buffer->data, 0, 64); /* so that a stack that still sends from it is caught */
    buffer->next_free = free_buffers;
    free_buffers = buffer;
}

static struct buffer *take_buffer(void)
{
    struct buffer *buffer = free_buffers;
    if (buffer)
        free_buffers = buffer->next_free;
    else if (!(buffer = malloc(sizeof *buffer)))
        err(1, "no memory");
    buffer->loan = (struct socket_loan){.holds = 1, .returned = on_returned};
    return buffer;
}

/* Returns false if the connection has failed. */
static bool send_more(struct end *end)
{
    struct iovec rest = {end->buffer->data + end->sent, end->size - end->sent};
    struct socket_loan *loan = end->lends ? &end->buffer->loan : NULL;
    ssize_t count = socket_write_lent(&end->socket, &rest, &loan, 1);
    end->sent += count > 0 ? count : 0;
    return count >= 0;
}

static void on_server_event(struct socket *socket, enum socket_event event)
{
    struct end *end = (struct end *)socket;
    bool is_open = event != SOCKET_GONE;
    if (event == SOCKET_READABLE) {
        end->buffer = take_buffer();
        ssize_t count = socket_read(socket, end->buffer->data, MAX_SIZE);
        is_open = count > 0 || count == -EAGAIN;
        end->size = count > 0 ? count : 0;
        end->sent = 0;
    }
    is_open = is_open && send_more(end);
    if (end->buffer && (!is_open || end->sent == end->size)) {
        socket_loan_drop(&end->buffer->loan);
        end->buffer = NULL;
    }
    if (is_open) {
        socket_await(socket, end->buffer ? SOCKET_WRITABLE : SOCKET_READABLE);
    } else {
        socket_close(socket);
        free(end);
    }
}

static struct socket *on_client(void *lends)
{
    struct end *end = calloc(1, sizeof *end);
    if (end)
        *end = (struct end){.socket.ready = on_server_event, .lends = lends};
    return (struct socket *)end;
}

static void check_reply(struct end *end)
{
    static char reply[MAX_SIZE];
    ssize_t count = socket_read(&end->socket, reply, sizeof reply);
    if (count == -EAGAIN)
        return;
    if (count <= 0 || end->received + count > end->sent ||
        memcmp(reply, pattern->data + end->received, count) != 0)
        errx(1, "a wrong echo, or none: %s", strerror(count < 0 ? (int)-count : EBADMSG));
    end->received += count;
    if (end->received == end->size) {
        end->received = end->sent = 0;
        echoes++;
    }
}

static void on_client_event(struct socket *socket, enum socket_event event)
{
    struct end *end = (struct end *)socket;
    if (event & SOCKET_READABLE)
        check_reply(end);
    if (event == SOCKET_GONE || (end->sent < end->size && !send_more(end)))
        errx(1, "a connection has failed");
    socket_await(socket, end->sent < end->size ? SOCKET_EITHER : SOCKET_READABLE);
}

static void on_time_up(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    ev_break(loop, EVBREAK_ONE);
}

/* Returns how long it took. */
static double run_for(double seconds)
{
    ev_timer timer;
    ev_now_update(EV_DEFAULT);
    double start = ev_time();
    ev_timer_init(&timer, on_time_up, seconds, 0);
    ev_timer_start(EV_DEFAULT, &timer);
    ev_run(EV_DEFAULT, 0);
    return ev_time() - start;
}

static void measure(int listener, const char *server, uint16_t port, size_t size, double seconds)
{
    static struct end ends[CONNECTIONS];
    for (struct end *end = ends; end < ends + CONNECTIONS; end++) {
        *end = (struct end){.socket.ready = on_client_event,
                            .buffer = pattern,
                            .size = size,
                            .lends = port == LENDING_PORT};
        if (socket_connect(&end->socket, listener, server, port))
            errx(1, "cannot connect");
    }
    for (echoes = 0; echoes < CONNECTIONS;)
        run_for(seconds * WARM_UP_SHARE);
    uint64_t copied_before = *bytes_copied;
    double elapsed = 0;
    for (echoes = 0; !echoes;)
        elapsed += run_for(seconds);
    double copies = (double)(*bytes_copied - copied_before) / (double)(echoes * size);

    for (struct end *end = ends; end < ends + CONNECTIONS; end++) {
        socket_reset_on_close(&end->socket);
        socket_close(&end->socket);
    }
    run_for(seconds * WARM_UP_SHARE);
    if (pattern->loan.holds != 1)
        errx(1, "the stack still holds a loan");
    printf("%f %f\n", (double)echoes / elapsed, copies);
    fflush(stdout);
}

/* As the agent makes one. */
static int open_listener(const struct stack_settings *settings, uint16_t port)
{
    struct sockaddr_in own = {.sin_family = AF_INET, .sin_port = htons(port)};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd < 0 || bind(fd, (struct sockaddr *)&own, sizeof own) < 0 ||
        (!settings->port && listen(fd, SOMAXCONN) < 0))
        err(1, "cannot listen");
    return fd;
}

int main(int argc, char **argv)
{
    struct stack_settings settings = {.mask.s_addr = htonl(IN_CLASSC_NET)};
    if (argc < 4 || !inet_aton(argv[3], &settings.address) || !ev_default_loop(EVBACKEND_EPOLL))
        errx(2, "usage: zstack-echo kernel|af_packet|af_xdp INTERFACE ADDRESS [SERVER]");
    snprintf(settings.name, sizeof settings.name, "%s", argv[2]);
    if (strcmp(argv[1], "kernel") != 0) {
        settings.port = strcmp(argv[1], "af_xdp") ? STACK_AF_PACKET : STACK_AF_XDP;
        bytes_copied = stack_open(&settings)->bytes_copied;
    }
    int listener = open_listener(&settings, LENDING_PORT);
    if (argc == 4 && (socket_listen(listener, on_client, &settings) ||
                      socket_listen(open_listener(&settings, COPYING_PORT), on_client, NULL)))
        errx(1, "cannot serve");
    puts("ready");
    fflush(stdout);
    if (argc == 4)
        return ev_run(EV_DEFAULT, 0);

    pattern = take_buffer();
    arc4random_buf(pattern->data, sizeof pattern->data);
    for (char line[64], *rest; fgets(line, sizeof line, stdin);) {
        uint16_t port = strtoul(line, &rest, 10);
        size_t size = strtoul(rest, &rest, 10);
        measure(listener, argv[4], port, size < MAX_SIZE ? size : MAX_SIZE, strtod(rest, NULL));
    }
    return 0;
}
