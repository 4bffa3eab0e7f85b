/* The end that is called: it holds the peer's pulls and pushes until it can answer them. */
#include "function/connection.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_PORTS 64
#define BUCKETS 256

static struct listener {
    unsigned port;
    void (*serve)(sure_conn *);
} listeners[MAX_PORTS];
static size_t listener_count;

static LIST_HEAD(bucket, sure_conn) buckets[BUCKETS];

static struct bucket *bucket_of(const char *name)
{
    unsigned hash = 0;
    for (size_t i = 0; i < 4 && name[i]; i++)
        hash = hash * 31 + (unsigned char)name[i];
    return &buckets[hash % BUCKETS];
}

__attribute__((target("rdrnd"))) static unsigned long long random_word(void)
{
    unsigned long long word;
    while (!__builtin_ia32_rdrand64_step(&word))
        continue;
    return word;
}

static void answer(uint32_t *held, sure_msg *reply, int16_t status)
{
    if (!*held)
        return;
    if (reply)
        reply->status = status;
    fibers_reply(*held - 1, reply, status);
    *held = 0;
}

static void answer_pull(sure_conn *connection)
{
    struct packet *outbox = &connection->outbox;
    if (!connection->held_pull)
        return;
    if (outbox->message) {
        bool packed = outbox->packed && !connection->is_bytes;
        answer(&connection->held_pull, outbox->message, packed ? STREAM_PACKED : STREAM_OK);
        outbox->message = NULL;
        fiber_renew(connection->owner);
    } else if (connection->closing) {
        answer(&connection->held_pull, NULL, STREAM_ENDED);
        connection->end_was_pulled = true;
    }
}

static void answer_push(sure_conn *connection)
{
    answer(&connection->held_push, NULL, connection->closing ? STREAM_ENDED : STREAM_OK);
}

/* Pushes come by themselves. */
static void do_nothing(sure_conn *connection)
{
    (void)connection;
}

/* Past the deadline the peer gets no proper end, so it cannot take half for the whole. */
static void close_end(sure_conn *connection)
{
    if (function_now() >= current_fiber->deadline)
        connection->error = -ETIMEDOUT;
    answer_push(connection);
    while (!connection->error && !connection->peer_closed && !connection->end_was_pulled) {
        answer_pull(connection);
        if (!connection->end_was_pulled && !connection_wait(connection, current_fiber->deadline))
            connection->error = -ETIMEDOUT;
    }
    answer(&connection->held_pull, NULL, STREAM_UNKNOWN);
    LIST_REMOVE(connection, named);
}

static const struct connection_role callee_role = {answer_pull, do_nothing, answer_push, close_end};

static sure_conn *find(const char *name)
{
    sure_conn *connection = NULL;
    if (name)
        LIST_FOREACH (connection, bucket_of(name), named)
            if (!strcmp(connection->name, name))
                break;
    return connection && !connection->error ? connection : NULL;
}

/* Returns whether the connection keeps the message. */
static bool follow_up(sure_conn *connection, const char *action, sure_msg *message, uint32_t *held)
{
    bool packed = !strcmp(action, STREAM_PUSH_PACKED);
    if (!strcmp(action, STREAM_PULL) && !connection->held_pull) {
        connection->held_pull = *held;
        *held = 0;
        answer_pull(connection);
    } else if (!strcmp(action, STREAM_CLOSE)) {
        connection->peer_closed = connection->peer_is_done = true;
        answer(&connection->held_pull, NULL, STREAM_ENDED);
        answer(held, NULL, STREAM_ENDED);
    } else if (connection->closing) {
        answer(held, NULL, STREAM_ENDED);
    } else if ((packed || !strcmp(action, STREAM_PUSH)) && !connection->inbox.message &&
               !connection->is_bytes) {
        connection->inbox = (struct packet){message, packed};
        connection->held_push = *held;
        *held = 0;
        fiber_renew(connection->owner);
        return true;
    }
    return false;
}

void listen_take_follow_up(const struct sure_event *event)
{
    uint32_t held = event->request + 1;
    sure_msg *message = message_from_event(event);
    sure_conn *connection = message ? find(message_field(message, HEAD_STREAM)) : NULL;
    const char *action = connection ? message_field(message, HEAD_ACTION) : NULL;
    bool kept = action && follow_up(connection, action, message, &held);
    if (connection)
        connection_wake(connection);
    answer(&held, NULL, STREAM_UNKNOWN);
    if (message && !kept)
        message_destroy(message);
}

/* Gives `start` away as the reply, whether or not it succeeds. */
static int open_end(sure_msg *start, bool is_bytes, sure_conn **opened)
{
    char name[STREAM_NAME_SIZE + 1];
    snprintf(name, sizeof name, "%016llx%016llx", random_word(), random_word());
    int error = message_set_field(start, HEAD_STREAM, name);
    sure_conn *connection = error ? NULL : connection_create(&callee_role);
    if (!connection) {
        sure_free(start);
        return error ? error : -ENOMEM;
    }
    memcpy(connection->name, name, sizeof name);
    connection->is_bytes = is_bytes;
    LIST_INSERT_HEAD(bucket_of(name), connection, named);
    message_disown(start, "sure_stream was given");
    fiber_reply_early(start);
    *opened = connection;
    return 0;
}

int sure_stream(sure_msg *start, sure_conn **connection)
{
    if (connection)
        *connection = NULL;
    if (start && connection && current_fiber && !current_fiber->has_replied &&
        !current_fiber->is_for_event)
        return open_end(start, true, connection);
    sure_free(start);
    return -EINVAL;
}

static const struct listener *listener_on(unsigned long port)
{
    for (size_t i = 0; i < listener_count; i++)
        if (listeners[i].port == port)
            return &listeners[i];
    return NULL;
}

int sure_listen(unsigned port, void (*serve)(sure_conn *connection))
{
    if (!serve || current_fiber)
        return -EINVAL;
    if (listener_on(port))
        return -EADDRINUSE;
    if (listener_count == MAX_PORTS)
        return -ENOSPC;
    listeners[listener_count++] = (struct listener){port, serve};
    return 0;
}

bool listen_serve(const sure_msg *request)
{
    if (request->kind != SURE_REQUEST_CONNECTION)
        return false;
    const char *port = message_field(request, HEAD_PORT);
    const struct listener *listener = port ? listener_on(strtoul(port, NULL, 10)) : NULL;
    sure_msg *start = listener ? sure_alloc(0) : NULL;
    char room[16];
    snprintf(room, sizeof room, "%u", function_info()->max_body);
    sure_conn *connection;
    if (start && !message_set_field(start, HEAD_ROOM, room) && !open_end(start, false, &connection))
        listener->serve(connection);
    return true;
}
