/* Takes the function's requests, and sends its replies. */
#include "abi/head.h"
#include "abi/stream.h"
#include "http/reason.h"
#include "http/target.h"
#include "process.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>

#define MAX_CALLERS 65536

struct caller {
    struct connection connection; /* first */
    bool waiting, gone;
};

/* A caller's place is taken until the reply. */
static struct caller callers[MAX_CALLERS];
/* A request stays open after an early reply, so those that follow it need another number. */
static uint16_t early_replies[MAX_CALLERS];

static uint32_t request_number(const struct caller *caller)
{
    size_t place = caller - callers;
    return (early_replies[place] * (size_t)MAX_CALLERS + place) % BROKER_FIRST_REQUEST;
}

static void add_field(struct bytes *head, const char *name, const char *value)
{
    bytes_add(head, name, strlen(name) + 1);
    bytes_add(head, value, strlen(value) + 1);
}

static void on_request(struct connection *connection, const struct parsed *request)
{
    static struct bytes head;
    struct caller *caller = (struct caller *)connection;
    struct http_target target;
    if (caller->waiting || !http_target_parse(request->target, &target))
        errx(1, "a request was pipelined, or its target is malformed");
    caller->waiting = true;

    bool is_follow_up = headers_read(&head, request);
    add_field(&head, HEAD_METHOD, request->method);
    add_field(&head, HEAD_PATH, target.path);
    if (target.query)
        add_field(&head, HEAD_QUERY, target.query);
    bool asks_to_connect = !strcmp(head.data, HEAD_PORT);
    struct sure_event event = {
        .kind = is_follow_up ? SURE_EVENT_FOLLOW_UP : SURE_EVENT_REQUEST,
        .status = asks_to_connect ? SURE_REQUEST_CONNECTION : SURE_REQUEST_PLAIN,
        .request = request_number(caller),
        .buffer = request->buffer,
        .deadline = SURE_NEVER,
    };
    gate_add_event(event, head.data, head.size, request->body, request->body_size);
}

static void on_end(struct connection *connection)
{
    ((struct caller *)connection)->gone = true;
    connection_close(connection);
}

void server_reply(const struct sure_op *op)
{
    static struct bytes head;
    struct caller *caller = &callers[op->request % MAX_CALLERS];
    bool is_awaited = op->request == request_number(caller);
    caller->waiting &= !is_awaited;
    early_replies[caller - callers] += op->kind == SURE_OP_REPLY_EARLY;
    if (!is_awaited || caller->gone) {
        buffer_release(op->buffer);
        return;
    }
    head.size = 0;
    bytes_add_text(&head, "HTTP/1.1 ");
    bytes_add_number(&head, op->status);
    bytes_add_text(&head, " ");
    bytes_add_text(&head, http_reason(op->status));
    bytes_add_text(&head, "\r\n");
    headers_write(&head, op);
    const char *body = op->body ? (const char *)op->body : "";
    connection_send(&caller->connection, &head, body, op->body_size, op->buffer);
}

static struct caller *free_place(void)
{
    for (struct caller *caller = callers; caller < callers + MAX_CALLERS; caller++)
        if (!caller->connection.received || (caller->gone && !caller->waiting))
            return caller;
    errx(1, "too many callers");
}

static void on_callers(struct watcher *listener, uint32_t events)
{
    (void)events;
    for (int fd; (fd = accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC)) >= 0;) {
        struct caller *caller = free_place();
        *caller = (struct caller){.connection = {.received = on_request, .ended = on_end}};
        connection_serve(&caller->connection, fd);
    }
    if (errno != EAGAIN && errno != ECONNABORTED)
        err(1, "cannot accept");
}

void server_start(int listener)
{
    static struct watcher watcher;
    watcher = (struct watcher){listener, on_callers};
    if (fcntl(listener, F_SETFL, O_NONBLOCK) < 0)
        err(1, "cannot use the listening socket");
    loop_watch(&watcher);
}
