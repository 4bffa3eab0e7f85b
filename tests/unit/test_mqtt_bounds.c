/* What a client that hardly reads can make the gateway keep. The test is its socket. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#include "events/hub.h"
#include "mqtt/client.h"

static struct topic_space space;
static struct client *client;
static struct buffer unread;

static void await(struct socket *socket, enum socket_event event)
{
    socket->awaited = event;
}

static ssize_t give_bytes(struct socket *socket, char *data, size_t size)
{
    (void)socket;
    size = sure_min(size, buffer_size(&unread));
    if (!size)
        return -EAGAIN;
    memcpy(data, buffer_front(&unread), size);
    buffer_consume(&unread, size);
    return (ssize_t)size;
}

static size_t room;

static ssize_t take_bytes(struct socket *socket, struct iovec *parts, size_t count)
{
    (void)socket, (void)count;
    return (ssize_t)sure_min(parts[0].iov_len, room);
}

static void ignore(struct socket *socket)
{
    (void)socket;
}

static int connect_client(void **state)
{
    (void)state;
    static const struct socket_carrier carrier = {
        .await = await, .read = give_bytes, .write = take_bytes, .close = ignore};
    static const char connect[] = "\x10\x0d\0\4MQTT\5\2\0\0\0\0\0";
    client = (struct client *)client_accept(&(bool){true});
    client->socket.carrier = &carrier;
    room = SIZE_MAX;
    buffer_append(&unread, connect, sizeof connect - 1);
    client->socket.ready(&client->socket, SOCKET_READABLE);
    room = 0;
    return client->stage != CLIENT_CONNECTED;
}

static int hang_up(void **state)
{
    (void)state;
    buffer_discard(&unread);
    client->socket.ready(&client->socket, SOCKET_GONE);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    return space.holds != 0;
}

static void pings_wait_while_their_answers_do(void **state)
{
    (void)state;
    enum { TURNS = 32 };
    for (size_t i = 0; i < SURE_MIB / 2; i++)
        buffer_append(&unread, "\xc0", 2);
    room = 1;
    for (int i = 0; i < TURNS; i++)
        client->socket.ready(&client->socket, SOCKET_WRITABLE);
    /* The bound, and the answers to one read. */
    assert_in_range(buffer_size(&client->output), 255 * SURE_KIB, (256 + 64) * SURE_KIB);

    room = SIZE_MAX;
    for (int i = 0; i < TURNS && buffer_size(&unread); i++)
        client->socket.ready(&client->socket, client->socket.awaited);
    assert_int_equal(buffer_size(&unread), 0);
    assert_int_equal(client->stage, CLIENT_CONNECTED);
}

/* Events that have started arrive in spite of a hold, and here no time passes. */
static void a_subscriber_is_dropped_at_once_when_64_mib_wait_for_it(void **state)
{
    (void)state;
    static char payload[SURE_MIB];
    struct message message = {.publish = {.topic = mqtt_text("app/topic"),
                                          .payload = {payload, sizeof payload},
                                          .properties.bytes = mqtt_text("")},
                              .space = &space};
    for (int i = 0; i < 1 + 64; i++) /* the first is being written */
        outbound_send(client, &message, 0, DELIVERY_LIVE);
    assert_int_equal(client->stage, CLIENT_CONNECTED);
    assert_int_equal(space.holds, 1);

    outbound_send(client, &message, 0, DELIVERY_LIVE);
    message_drop(&message);
    assert_int_equal(client->stage, CLIENT_ENDING);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    assert_int_equal(client->backlog, 0);
    assert_int_equal(space.holds, 0);
}

#define CONNECTED(test) cmocka_unit_test_setup_teardown(test, connect_client, hang_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CONNECTED(pings_wait_while_their_answers_do),
        CONNECTED(a_subscriber_is_dropped_at_once_when_64_mib_wait_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
