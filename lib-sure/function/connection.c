/* Sending, receiving and closing, which are the same at both ends. */
#include "function/connection.h"

#include <errno.h>
#include <string.h>

struct waiter {
    struct fiber *fiber;
    LIST_ENTRY(waiter) entry;
};

sure_conn *connection_create(const struct connection_role *role)
{
    sure_conn *connection = message_memory(sizeof *connection);
    if (!connection)
        return NULL;
    *connection = (sure_conn){
        .role = role,
        .owner = current_fiber,
        .largest = SURE_MAX_BODY,
        .users = 1,
    };
    LIST_INSERT_HEAD(&current_fiber->connections, connection, owned);
    return connection;
}

bool connection_wait(sure_conn *connection, uint64_t until)
{
    if (until != SURE_NEVER && function_now() >= until)
        return false;
    struct waiter waiter = {.fiber = current_fiber};
    LIST_INSERT_HEAD(&connection->waiters, &waiter, entry);
    fiber_sleep(until);
    LIST_REMOVE(&waiter, entry);
    return true;
}

void connection_wake(sure_conn *connection)
{
    struct waiter *waiter;
    LIST_FOREACH (waiter, &connection->waiters, entry)
        fiber_rouse(waiter->fiber);
}

static void let_go(sure_conn *connection)
{
    if (--connection->users)
        return;
    if (connection->outbox.message)
        message_destroy(connection->outbox.message);
    if (connection->inbox.message)
        message_destroy(connection->inbox.message);
    message_free_memory(connection, sizeof *connection);
}

/* Only its owner's deadline ends a connection. Another fiber just gives up. */
static int wait_for_peer(sure_conn *connection)
{
    if (connection_wait(connection, current_fiber->deadline))
        return 0;
    if (current_fiber == connection->owner) {
        connection->error = -ETIMEDOUT;
        connection_wake(connection);
    }
    return -ETIMEDOUT;
}

/* Returns 0 once the outbox has the message or a copy; -EAGAIN if it has no room; or -ENOMEM. */
static int put_in_outbox(sure_conn *connection, sure_msg *message)
{
    struct packet *outbox = &connection->outbox;
    size_t room = sure_min(PACKET_ROOM, connection->largest);
    uint32_t size = message->size, frame = connection->is_bytes ? 0 : sizeof size;
    size_t used = outbox->message ? outbox->message->size : 0;
    if (outbox->message && (used + frame + size > room || !outbox->packed))
        return -EAGAIN;

    if (frame + size > room) {
        message_disown(message, "sure_send was given");
        message_free_memory(message->headers, message->headers_size);
        message->headers = NULL;
        message->headers_size = 0;
        *outbox = (struct packet){message, false};
        return 0;
    }
    sure_msg *packet = outbox->message ? outbox->message : sure_alloc(0);
    if (!packet || sure_resize(packet, used + frame + size)) {
        if (!outbox->message)
            sure_free(packet);
        return -ENOMEM;
    }
    memcpy(packet->data + used, &size, frame);
    memcpy(packet->data + used + frame, message->data, size);
    if (!outbox->message)
        message_disown(packet, "sure_send made");
    *outbox = (struct packet){packet, true};
    sure_free(message);
    return 0;
}

static int send_message(sure_conn *connection, sure_msg *message)
{
    if (message->size > connection->largest)
        return -EMSGSIZE;
    for (;;) {
        if (connection->error || connection->peer_closed || connection->closing)
            return connection->error ? connection->error : -EPIPE;
        int error = put_in_outbox(connection, message);
        if (error != -EAGAIN || (error = wait_for_peer(connection)))
            return error;
    }
}

int sure_send(sure_conn *connection, sure_msg *message)
{
    if (!connection || !message || !current_fiber) {
        sure_free(message);
        return -EINVAL;
    }
    connection->users++;
    int error = send_message(connection, message);
    if (error)
        sure_free(message);
    else
        connection->role->outbox_filled(connection);
    let_go(connection);
    /* A handler that computes between its sends never waits, and nothing would move. */
    fiber_yield_if_overdue();
    return error;
}

/* The peer's library made the packet, but a hostile peer need not have used it. */
static int unpack(sure_conn *connection, sure_msg **message)
{
    const sure_msg *packet = connection->inbox.message;
    size_t left = packet->size - connection->inbox_taken;
    const char *frame = packet->data + connection->inbox_taken;
    uint32_t size = 0;
    memcpy(&size, frame, sure_min(sizeof size, left));
    if (sizeof size + size > left)
        return connection->error = -EPROTO;
    if (!(*message = sure_alloc(size)))
        return -ENOMEM;
    memcpy((*message)->data, frame + sizeof size, size);
    connection->inbox_taken += sizeof size + size;
    return 0;
}

static int take_from_inbox(sure_conn *connection, sure_msg **message)
{
    struct packet *inbox = &connection->inbox;
    if (inbox->packed) {
        int error = unpack(connection, message);
        if (error || connection->inbox_taken < inbox->message->size)
            return error;
        message_destroy(inbox->message);
    } else {
        *message = inbox->message;
        (*message)->received_size = 0;
        message_own(*message, &current_fiber->messages);
    }
    inbox->message = NULL;
    connection->inbox_taken = 0;
    connection->role->inbox_emptied(connection);
    return 0;
}

static int receive_message(sure_conn *connection, sure_msg **message)
{
    while (!connection->inbox.message) {
        if (connection->error || connection->peer_is_done || connection->closing)
            return connection->error ? connection->error : -EPIPE;
        connection->role->inbox_wanted(connection);
        int error = connection->error ? 0 : wait_for_peer(connection);
        if (error)
            return error;
    }
    return take_from_inbox(connection, message);
}

int sure_receive(sure_conn *connection, sure_msg **message)
{
    if (message)
        *message = NULL;
    if (!connection || !message || !current_fiber)
        return -EINVAL;
    connection->users++;
    int error = receive_message(connection, message);
    let_go(connection);
    return error;
}

int sure_close(sure_conn *connection)
{
    if (!connection || connection->owner != current_fiber)
        return -EINVAL;
    connection->closing = true;
    connection_wake(connection);
    connection->role->close(connection);
    int error = connection->error;
    LIST_REMOVE(connection, owned);
    let_go(connection);
    return error;
}
