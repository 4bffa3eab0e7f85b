/* The end that calls: it pushes what it sends, and pulls what it receives. */
#include "function/connection.h"

#include <errno.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void fail(sure_conn *connection, int error)
{
    connection->error = connection->error ? connection->error : error;
}

/* Takes the message over. Returns whether the call is under way. */
static bool follow_up(sure_conn *connection, struct call *call, const char *action,
                      sure_msg *message)
{
    call->message = message;
    call->deadline = connection->give_up_at;
    if (!message || message_set_field(message, HEAD_STREAM, connection->name) ||
        message_set_field(message, HEAD_ACTION, action))
        call->result = -ENOMEM;
    else if (call_start(call))
        return true;
    fail(connection, call->result);
    return false;
}

static sure_msg *empty_message(void)
{
    sure_msg *message = sure_alloc(0);
    if (message)
        message_disown(message, "a connection made");
    return message;
}

/* The reply, if it is one that carries on. A request that failed to go is freed on close. */
static sure_msg *hear(sure_conn *connection, struct call *call)
{
    connection_wake(connection);
    if (call->result) {
        /* An instance that has closed its end is free to stop. */
        if (call->result != -ECONNRESET || !connection->peer_is_done)
            fail(connection, call->result);
        return NULL;
    }
    sure_msg *reply = call_take_reply(call);
    if (reply->status == STREAM_OK || reply->status == STREAM_PACKED)
        return reply;
    if (reply->status == STREAM_ENDED) {
        connection->peer_closed = true;
        connection->peer_is_done |= call == &connection->pull;
    } else if (!connection->peer_is_done) {
        fail(connection, -ECONNRESET);
    }
    message_destroy(reply);
    return NULL;
}

static void push(sure_conn *connection)
{
    struct packet packet = connection->outbox;
    if (connection->pushing || !packet.message || connection->error || connection->peer_closed)
        return;
    connection->outbox.message = NULL;
    connection->pushing =
        follow_up(connection, &connection->push, packet.packed ? STREAM_PUSH_PACKED : STREAM_PUSH,
                  packet.message);
}

static void on_pushed(struct call *call)
{
    sure_conn *connection = (sure_conn *)((char *)call - offsetof(sure_conn, push));
    connection->pushing = false;
    sure_msg *receipt = hear(connection, call);
    if (receipt)
        message_destroy(receipt);
    push(connection);
}

static void pull(sure_conn *connection)
{
    if (!connection->pulling)
        connection->pulling =
            follow_up(connection, &connection->pull, STREAM_PULL, empty_message());
}

static void on_pulled(struct call *call)
{
    sure_conn *connection = (sure_conn *)((char *)call - offsetof(sure_conn, pull));
    connection->pulling = false;
    sure_msg *reply = hear(connection, call);
    if (!reply)
        return;
    connection->inbox = (struct packet){reply, reply->status == STREAM_PACKED};
    reply->status = STREAM_OK;
}

/* A pull that nobody waits for could time out on a connection that is busy the other way. */
static void do_nothing(sure_conn *connection)
{
    (void)connection;
}

/* Every call ends by itself, at its deadline if not before. */
static void close_end(sure_conn *connection)
{
    while (connection->pushing)
        connection_wait(connection, SURE_NEVER);
    call_take_reply(&connection->push);

    int error = connection->error;
    if (!connection->peer_is_done) {
        connection->give_up_at = SURE_NEVER;
        connection->peer_closed = true;
        connection->pushing =
            follow_up(connection, &connection->push, STREAM_CLOSE, empty_message());
    }
    while (connection->pushing || connection->pulling)
        connection_wait(connection, SURE_NEVER);
    call_take_reply(&connection->push);
    call_take_reply(&connection->pull);
    connection->error = error;
}

static const struct connection_role caller_role = {push, pull, do_nothing, close_end};

static sure_conn *open_end(const struct call *opener, const char *name)
{
    sure_conn *connection = connection_create(&caller_role);
    if (!connection)
        return NULL;
    snprintf(connection->name, sizeof connection->name, "%s", name);
    connection->pull = connection->push = (struct call){.fiber = current_fiber,
                                                        .origin = opener->origin,
                                                        .target = opener->target,
                                                        .kind = SURE_OP_FOLLOW_UP};
    connection->pull.ended = on_pulled;
    connection->push.ended = on_pushed;
    connection->give_up_at = SURE_NEVER;
    return connection;
}

int sure_connect(const char *function, unsigned port, sure_conn **connection)
{
    if (connection)
        *connection = NULL;
    if (!connection || !current_fiber)
        return -EINVAL;
    char number[16];
    snprintf(number, sizeof number, "%u", port);
    sure_msg *request = sure_alloc(0);
    if (!request || message_set_field(request, HEAD_PORT, number)) {
        sure_free(request);
        return -ENOMEM;
    }

    struct call call;
    sure_msg *reply = call_and_wait(&call, function, request);
    if (!reply)
        return call.result;
    const char *name = message_field(reply, HEAD_STREAM), *room = message_field(reply, HEAD_ROOM);
    int error = !name || !room                          ? -ECONNREFUSED
                : (*connection = open_end(&call, name)) ? 0
                                                        : -ENOMEM;
    if (!error)
        (*connection)->largest = strtoul(room, NULL, 10);
    message_destroy(reply);
    return error;
}

int connection_gather(const struct call *call, sure_msg *reply)
{
    const char *name = message_field(reply, HEAD_STREAM);
    if (!name)
        return 0;
    sure_conn *connection = open_end(call, name);
    if (!connection)
        return -ENOMEM;
    connection->give_up_at = call->deadline;

    int error;
    for (sure_msg *part; !(error = sure_receive(connection, &part));) {
        error = sure_append(reply, part->data, part->size);
        sure_free(part);
        if (error)
            break;
    }
    sure_close(connection);
    return error == -EPIPE ? 0 : error;
}
