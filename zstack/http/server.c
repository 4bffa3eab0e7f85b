/*
 * A connection's life: read a request, wait for its function, write the response, and again. Each
 * event records what happened and ends in proceed(), which alone decides what to wait for next.
 *
 * A read or write may be left to the crew, though never while a function is being called. So only a
 * timeout or the socket can come between a chore and its end.
 */
#include "http/server.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "contract/address.h"
#include "http/output.h"
#include "http/request.h"
#include "plane/stream.h"
#include "tcp/crew.h"
#include "tcp/timeout.h"
#include "tls/tls.h"

#define READ_SIZE (64 * SURE_KIB) /* and so the most that a backlog holds */
#define PROGRESS (4 * SURE_KIB)   /* of a body, to count as not stalled */

/* What a client sent ahead of its turn. */
struct backlog {
    size_t taken, size;
    char data[];
};

/* An idle one holds nothing else. */
struct connection {
    struct socket socket; /* first */
    struct timeout timeout;
    struct http_request *request;
    struct stream *stream; /* takes over from the request */
    struct http_output *output;
    struct backlog *backlog;
    size_t progress;
    struct chore chore;
    struct iovec room; /* for a chore to read to; without one it makes a backlog */
    ssize_t moved;     /* the result of a chore's read or write */
    struct http_manner stream_manner;
    enum http_audience audience;
    bool calling; /* the request's or the stream's exchange has started */
    bool closing; /* the last response has been made */
    bool broken;
    bool is_busy;
};

static size_t busy_count;
static bool keeps_alive = true;

static void on_timeout(struct timeout *timeout);
static void on_reply(struct exchange *exchange, struct reply *reply);
static const struct chore_kind writing;

static struct timeout_queue idle = {.seconds = 75, .expired = on_timeout};
static struct timeout_queue slow_head = {.seconds = 30, .expired = on_timeout};
static struct timeout_queue stalled = {.seconds = 60, .expired = on_timeout};
static struct timeout_queue lingering = {.seconds = 30, .expired = on_timeout};

static void set_busy(struct connection *connection, bool is_busy)
{
    busy_count += is_busy - connection->is_busy;
    connection->is_busy = is_busy;
}

static void destroy(struct connection *connection)
{
    set_busy(connection, false);
    if (connection->calling && connection->stream)
        exchange_abandon(&connection->stream->exchange);
    else if (connection->calling && connection->request)
        http_request_abandon(connection->request);
    /* Without chunks, a plain close would pass for the end of the body. */
    if (connection->stream && connection->stream_manner.version_1_0)
        socket_reset_on_close(&connection->socket);
    if (connection->stream)
        stream_cancel(connection->stream);
    if (connection->request)
        http_request_free(connection->request);
    http_output_free(connection->output);
    free(connection->backlog);
    crew_cancel(&connection->chore);
    timeout_clear(&connection->timeout);
    socket_close(&connection->socket);
    free(connection);
}

static bool uses_crew(const struct connection *connection)
{
    return crew_is_at_hand() && connection->socket.suits_crew && !connection->calling;
}

static void send_response(struct connection *connection, struct http_response response)
{
    timeout_clear(&connection->timeout);
    bool later = uses_crew(connection);
    if ((later ? http_output_hold : http_output_send)(&connection->output, &connection->socket,
                                                      &response))
        connection->broken = true;
    else if (later && connection->output)
        crew_add(&connection->chore, &writing);
}

static void answer(struct connection *connection, struct http_response response)
{
    send_response(connection, response);
    connection->closing = !connection->request->manner.keep_alive;
    http_request_free(connection->request);
    connection->request = NULL;
}

static bool is_mid_request(const struct connection *connection)
{
    return connection->request && connection->request->stage != HTTP_STAGE_BLANK;
}

/* No more will be read. A client that has begun a request is told why. */
static void give_up(struct connection *connection, enum http_failure failure)
{
    if (is_mid_request(connection) && !connection->output) {
        connection->request->manner.keep_alive = false;
        answer(connection, http_response_to_failure(failure, connection->request->manner));
    } else {
        connection->broken = true;
    }
}

static bool takes_input(const struct connection *connection)
{
    return !connection->calling && !connection->stream && !connection->output &&
           !connection->closing && !connection->broken;
}

/* Returns how much it took. */
static size_t take_input(struct connection *connection, const char *data, size_t size)
{
    size_t taken = 0;
    while (taken < size && takes_input(connection)) {
        if (!connection->request)
            connection->request = http_request_new(connection->audience, connection);
        struct http_request *request = connection->request;
        if (!request) {
            send_response(connection,
                          http_response_to_failure(HTTP_OVERLOADED, (struct http_manner){0}));
            connection->closing = true;
            break;
        }
        request->client = connection->socket.peer;
        request->is_in_tls = connection->socket.is_encrypted;
        taken += http_request_feed(request, data + taken, size - taken);
        if (request->failure) {
            answer(connection, http_response_to_failure(request->failure, request->manner));
        } else if (request->stage == HTTP_STAGE_COMPLETE) {
            connection->calling = true;
            request->exchange.done = on_reply;
            http_request_start(request);
        } else if (request->awaits_continue) {
            request->awaits_continue = false;
            send_response(connection, http_response_continue());
        }
    }
    return taken;
}

static void keep_backlog(struct connection *connection, const char *data, size_t size)
{
    connection->backlog = malloc(sizeof(struct backlog) + size);
    if (!connection->backlog) {
        connection->broken = true;
        return;
    }
    *connection->backlog = (struct backlog){.size = size};
    memcpy(connection->backlog->data, data, size);
}

static void take_backlog(struct connection *connection)
{
    struct backlog *backlog = connection->backlog;
    backlog->taken +=
        take_input(connection, backlog->data + backlog->taken, backlog->size - backlog->taken);
    if (backlog->taken == backlog->size || connection->closing) {
        free(backlog);
        connection->backlog = NULL;
    }
}

static void await(struct connection *connection, enum socket_event event,
                  struct timeout_queue *patience)
{
    socket_await(&connection->socket, event);
    timeout_set(&connection->timeout, patience);
}

static void proceed(struct connection *connection)
{
    if (connection->backlog)
        take_backlog(connection);
    if (connection->stream && !connection->calling && !connection->output && !connection->broken) {
        connection->calling = true;
        stream_pull(connection->stream);
    }

    set_busy(connection, is_mid_request(connection) || connection->stream || connection->output);
    if (connection->broken) {
        destroy(connection);
    } else if (chore_is_waiting(&connection->chore)) {
        return; /* its end comes here again */
    } else if (connection->output) {
        await(connection, SOCKET_WRITABLE, &stalled);
    } else if (connection->calling) {
        /* The function's timeout rules. A reader is left alone, which saves two epoll_ctl. */
        timeout_clear(&connection->timeout);
        if (connection->socket.awaited == SOCKET_WRITABLE)
            socket_await(&connection->socket, SOCKET_READABLE);
    } else if (connection->closing) {
        /* Closing with input unread sends a reset, which can overtake the response. */
        if (connection->timeout.queue != &lingering)
            socket_end_writing(&connection->socket);
        await(connection, SOCKET_READABLE, &lingering);
    } else if (!is_mid_request(connection)) {
        await(connection, SOCKET_READABLE, &idle);
    } else {
        bool in_body = connection->request->stage == HTTP_STAGE_BODY;
        await(connection, SOCKET_READABLE, in_body ? &stalled : &slow_head);
    }
}

static void note_progress(struct connection *connection, size_t size)
{
    if (connection->timeout.queue == &stalled && (connection->progress += size) >= PROGRESS) {
        connection->progress = 0;
        timeout_clear(&connection->timeout);
    }
}

/* The socket says the same again once the function has answered. */
static void stop_reading(struct connection *connection)
{
    socket_await(&connection->socket, SOCKET_GONE);
}

/* `data` is NULL if the bytes are in the backlog already. */
static void note_read(struct connection *connection, const char *data, ssize_t count)
{
    if (count > 0) {
        note_progress(connection, count);
        size_t taken = data ? take_input(connection, data, count) : (size_t)count;
        if (taken < (size_t)count && !connection->closing)
            keep_backlog(connection, data + taken, count - taken);
    } else if (count == 0 && connection->calling) {
        stop_reading(connection); /* it may only have half closed */
    } else if (count == 0) {
        give_up(connection, HTTP_INCOMPLETE);
    } else if (count != -EAGAIN) {
        connection->broken = true;
    }
}

static void note_written(struct connection *connection, ssize_t count)
{
    http_output_note(&connection->output, count);
    if (count < 0)
        connection->broken = true;
    else
        note_progress(connection, count);
}

static struct connection *connection_of(struct chore *chore)
{
    return (struct connection *)((char *)chore - offsetof(struct connection, chore));
}

static void read_apart(struct chore *chore)
{
    struct connection *connection = connection_of(chore);
    char own[READ_SIZE];
    struct iovec to = connection->room.iov_base ? connection->room : (struct iovec){own, READ_SIZE};
    connection->moved = socket_read_apart(&connection->socket, to.iov_base, to.iov_len);
    if (to.iov_base == own && connection->moved > 0)
        keep_backlog(connection, own, connection->moved);
}

static void after_reading(struct chore *chore)
{
    struct connection *connection = connection_of(chore);
    socket_settle(&connection->socket);
    note_read(connection, connection->room.iov_base, connection->moved);
    proceed(connection);
}

static void write_apart(struct chore *chore)
{
    struct connection *connection = connection_of(chore);
    connection->moved = http_output_write_apart(connection->output);
}

static void after_writing(struct chore *chore)
{
    struct connection *connection = connection_of(chore);
    socket_settle(&connection->socket);
    note_written(connection, connection->moved);
    proceed(connection);
}

static const struct chore_kind reading = {read_apart, after_reading};
static const struct chore_kind writing = {write_apart, after_writing};

static void read_some(struct connection *connection)
{
    static char shared[READ_SIZE];
    size_t size = sizeof(shared);
    char *room = connection->request ? http_request_room(connection->request, &size) : NULL;
    if (uses_crew(connection)) {
        connection->room = (struct iovec){room, size};
        crew_add(&connection->chore, &reading);
    } else {
        char *data = room ? room : shared;
        note_read(connection, data, socket_read(&connection->socket, data, size));
    }
}

static void write_some(struct connection *connection)
{
    if (uses_crew(connection))
        crew_add(&connection->chore, &writing);
    else
        note_written(connection, http_output_write(connection->output));
}

static void on_socket(struct socket *socket, enum socket_event event)
{
    struct connection *connection = (struct connection *)socket;
    if (event == SOCKET_GONE)
        connection->broken = true;
    else if (chore_is_waiting(&connection->chore))
        return; /* the socket says the same again afterwards */
    else if (event == SOCKET_WRITABLE)
        write_some(connection);
    else if (connection->backlog)
        stop_reading(connection);
    else
        read_some(connection);
    proceed(connection);
}

static void on_part(struct exchange *exchange, struct reply *reply)
{
    struct stream *stream = (struct stream *)exchange;
    struct connection *connection = stream->owner;
    connection->calling = false;
    if (reply->status == STREAM_OK) {
        send_response(connection, http_response_part(reply, connection->stream_manner));
    } else if (reply->status == STREAM_ENDED) {
        send_response(connection, http_response_part(NULL, connection->stream_manner));
        connection->closing = !connection->stream_manner.keep_alive;
        connection->stream = NULL;
        free(stream);
    } else {
        connection->broken = true;
    }
    proceed(connection);
}

static void begin_stream(struct connection *connection, struct stream *stream, struct reply *reply)
{
    struct http_manner *manner = &connection->request->manner;
    manner->streamed = true;
    manner->keep_alive &= !manner->version_1_0;
    connection->stream_manner = *manner;
    stream->owner = connection;
    stream->exchange.done = on_part;
    answer(connection, http_response_to_reply(reply, *manner));
    if (http_response_has_body(reply->status, connection->stream_manner)) {
        connection->stream = stream;
        connection->closing = false;
    } else {
        stream_cancel(stream);
    }
}

static void on_reply(struct exchange *exchange, struct reply *reply)
{
    struct http_request *request = (struct http_request *)exchange;
    struct connection *connection = request->owner;
    connection->calling = false;
    request->manner.keep_alive &= keeps_alive;
    struct stream *stream;
    int error = stream_open(&stream, exchange->service, reply);
    if (error)
        reply->status = error;
    if (stream)
        begin_stream(connection, stream, reply);
    else
        answer(connection, http_response_to_reply(reply, request->manner));
    proceed(connection);
}

static void on_timeout(struct timeout *timeout)
{
    struct connection *connection =
        (struct connection *)((char *)timeout - offsetof(struct connection, timeout));
    crew_cancel(&connection->chore); /* its room goes with the request */
    give_up(connection, HTTP_SLOW_CLIENT);
    proceed(connection);
}

static struct socket *on_client(void *audience)
{
    struct connection *connection = calloc(1, sizeof(*connection));
    if (!connection)
        return NULL;
    connection->socket.ready = on_socket;
    connection->audience = (uintptr_t)audience;
    timeout_set(&connection->timeout, &idle);
    return &connection->socket;
}

static void *context_of(int listener, enum http_audience audience)
{
    bool is_local = audience == HTTP_PUBLIC && address_is_bound_to_loopback(listener);
    return (void *)(uintptr_t)(is_local ? HTTP_LOCAL : audience);
}

int http_serve(int listener, enum http_audience audience)
{
    return socket_listen(listener, on_client, context_of(listener, audience));
}

void http_stop_keeping_alive(void)
{
    keeps_alive = false;
}

bool http_is_busy(void)
{
    return busy_count;
}

int http_serve_tls(int listener)
{
    static struct tls_service https = {
        .factory = on_client,
        .protocols = "\x08http/1.1\x08http/1.0",
    };
    https.context = context_of(listener, HTTP_PUBLIC);
    int error = tls_open(&https);
    return error ? error : socket_listen(listener, tls_accept, &https);
}
