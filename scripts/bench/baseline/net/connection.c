#include "connection.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <sys/socket.h>
#include <unistd.h>

#define READ_SIZE (64 * 1024)

static int on_target(llhttp_t *parser, const char *text, size_t size)
{
    struct connection *connection = parser->data;
    bytes_add(&connection->target, text, size);
    return 0;
}

static int on_target_end(llhttp_t *parser)
{
    return on_target(parser, "", 1);
}

static int on_header_text(llhttp_t *parser, const char *text, size_t size)
{
    struct connection *connection = parser->data;
    bytes_add(&connection->headers, text, size);
    return 0;
}

static int on_header_text_end(llhttp_t *parser)
{
    return on_header_text(parser, "", 1);
}

static int on_head_end(llhttp_t *parser)
{
    struct connection *connection = parser->data;
    if (parser->content_length > LARGEST_SMALL_BODY) {
        connection->incoming = buffer_take(parser->content_length);
        connection->whole_body = buffer_data(connection->incoming);
    }
    return 0;
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
    struct connection *connection = parser->data;
    bool is_last = parser->flags & F_CONTENT_LENGTH && !parser->content_length;
    if (connection->incoming) {
        char *place = buffer_data(connection->incoming) + connection->whole_size;
        if (data != place) /* it came with the head */
            memcpy(place, data, size);
        connection->whole_size += size;
    } else if (is_last && !connection->body.size) {
        connection->whole_body = data;
        connection->whole_size = size;
    } else {
        bytes_add(&connection->body, data, size);
    }
    return 0;
}

static int on_message_end(llhttp_t *parser)
{
    struct connection *connection = parser->data;
    bool pieced = connection->body.size;
    struct parsed message = {
        .method = llhttp_method_name(parser->method),
        .target = connection->target.data,
        .status = parser->status_code,
        .headers = connection->headers.data,
        .headers_size = connection->headers.size,
        .body = pieced ? connection->body.data : connection->whole_body,
        .body_size = pieced ? connection->body.size : connection->whole_size,
        .buffer = connection->incoming,
    };
    connection->target.size = connection->headers.size = 0;
    connection->body.size = connection->whole_size = 0;
    connection->incoming = 0;
    connection->received(connection, &message);
    buffer_release(message.buffer);
    return 0;
}

static const llhttp_settings_t callbacks = {
    .on_url = on_target,
    .on_url_complete = on_target_end,
    .on_header_field = on_header_text,
    .on_header_field_complete = on_header_text_end,
    .on_header_value = on_header_text,
    .on_header_value_complete = on_header_text_end,
    .on_headers_complete = on_head_end,
    .on_body = on_body,
    .on_message_complete = on_message_end,
};

static void read_some(struct connection *connection)
{
    static char shared[READ_SIZE];
    struct iovec room = {shared, sizeof shared};
    if (connection->incoming)
        room = (struct iovec){buffer_data(connection->incoming) + connection->whole_size,
                              connection->parser.content_length};
    ssize_t count = recv(connection->watcher.fd, room.iov_base, room.iov_len, 0);
    if (count > 0 && llhttp_execute(&connection->parser, room.iov_base, count) != HPE_OK)
        errx(1, "malformed HTTP: %s", llhttp_get_error_reason(&connection->parser));
    if (count == 0 || (count < 0 && errno != EAGAIN))
        connection->ended(connection);
}

/* Returns how much went. A failure shows at the next read. */
static size_t write_some(struct connection *connection, struct iovec *parts, size_t count)
{
    struct msghdr message = {.msg_iov = parts, .msg_iovlen = count};
    ssize_t sent = sendmsg(connection->watcher.fd, &message, MSG_NOSIGNAL);
    return MAX(sent, 0);
}

static void write_rest(struct connection *connection)
{
    struct bytes *unsent = &connection->unsent;
    struct iovec *rest = &connection->outgoing_rest;
    size_t sent = write_some(connection, (struct iovec[]){{unsent->data, unsent->size}, *rest}, 2);
    size_t of_unsent = MIN(sent, unsent->size), of_rest = sent - of_unsent;
    unsent->size -= of_unsent;
    memmove(unsent->data, unsent->data + of_unsent, unsent->size);
    *rest = (struct iovec){(char *)rest->iov_base + of_rest, rest->iov_len - of_rest};
    if (unsent->size || rest->iov_len)
        return;
    buffer_release(connection->outgoing);
    connection->outgoing = 0;
    loop_watch_writing(&connection->watcher, false);
}

static void on_ready(struct watcher *watcher, uint32_t events)
{
    if (events & EPOLLOUT)
        write_rest((struct connection *)watcher);
    if (events & ~EPOLLOUT)
        read_some((struct connection *)watcher);
}

static void start(struct connection *connection, int fd, llhttp_type_t incoming)
{
    if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
        err(1, "cannot set TCP_NODELAY");
    llhttp_init(&connection->parser, incoming, &callbacks);
    connection->parser.data = connection;
    connection->whole_body = "";
    connection->watcher = (struct watcher){fd, on_ready};
    loop_watch(&connection->watcher);
}

void connection_serve(struct connection *connection, int accepted_fd)
{
    start(connection, accepted_fd, HTTP_REQUEST);
}

void connection_dial(struct connection *connection, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0 ||
        (connect(fd, (struct sockaddr *)&address, sizeof address) < 0 && errno != EINPROGRESS))
        err(1, "cannot connect to port %u", port);
    start(connection, fd, HTTP_RESPONSE);
}

void connection_send(struct connection *connection, struct bytes *head, const void *body,
                     size_t body_size, uint32_t buffer)
{
    if (body) {
        bytes_add_text(head, "Content-Length: ");
        bytes_add_number(head, body_size);
        bytes_add_text(head, "\r\n");
    }
    bytes_add_text(head, "\r\n");

    struct iovec parts[] = {{head->data, head->size}, {(void *)body, body_size}};
    size_t sent = write_some(connection, parts, 2);
    if (sent == head->size + body_size) {
        buffer_release(buffer);
        return;
    }
    size_t of_head = MIN(sent, head->size), of_body = sent - of_head;
    bytes_add(&connection->unsent, head->data + of_head, head->size - of_head);
    connection->outgoing = buffer;
    if (buffer)
        connection->outgoing_rest = (struct iovec){(char *)body + of_body, body_size - of_body};
    else if (body)
        bytes_add(&connection->unsent, (const char *)body + of_body, body_size - of_body);
    loop_watch_writing(&connection->watcher, true);
}

void connection_close(struct connection *connection)
{
    close(connection->watcher.fd);
    buffer_release(connection->incoming);
    buffer_release(connection->outgoing);
    free(connection->target.data);
    free(connection->headers.data);
    free(connection->body.data);
    free(connection->unsent.data);
}
