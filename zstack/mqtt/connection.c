/* A client's bytes: one read and one write carry as many packets as there are. */
#include "mqtt/client.h"

#include "contract/orders.h"

#include <errno.h>
#include <stdlib.h>

#define READ_SIZE (64 * SURE_KIB)
#define MAX_CONNECT (32 * SURE_KIB)
#define MAX_REALM_INPUT (256 * SURE_MIB)
#define MAX_OUTPUT (4 * MQTT_WRITE_SIZE) /* past it, input waits */
#define LAST_READS 128                   /* enough to empty a socket whose peer has gone */
#define WRITES_PER_TURN 16

static void on_timeout(struct timeout *timeout);

static struct timeout_queue silent = {.seconds = 10, .expired = on_timeout};
static struct timeout_queue stalled = {.seconds = 30, .expired = on_timeout};
static struct timeout_queue lingering = {.seconds = 5, .expired = on_timeout};

static TAILQ_HEAD(, client) due = TAILQ_HEAD_INITIALIZER(due);
static size_t due_count;
static char shared_input[READ_SIZE];

static bool takes_input(const struct client *client)
{
    return client->stage < CLIENT_ENDING;
}

static bool has_output(const struct client *client)
{
    return buffer_size(&client->output) || client->large.message;
}

/* The size of the first packet, if it is all here and may be taken; else 0. */
static size_t whole_packet(struct client *client, struct mqtt_bytes input)
{
    if (!input.size || !takes_input(client))
        return 0;
    ssize_t size = mqtt_measure(input);
    if (size < 0)
        session_fail(client, MQTT_MALFORMED, "a packet's length is malformed");
    else if (client->stage == CLIENT_NEW && input.data[0] != MQTT_CONNECT << 4)
        session_fail(client, MQTT_MALFORMED, "it did not start with CONNECT");
    else if (client->stage == CLIENT_NEW && (size_t)size > MAX_CONNECT)
        session_fail(client, MQTT_TOO_LARGE, "its CONNECT is over 32 KiB");
    else if ((size_t)size > MQTT_MAX_PACKET)
        session_fail(client, MQTT_TOO_LARGE, "a packet is over 16 MiB");
    else if ((size_t)size <= input.size)
        return size;
    return 0;
}

/* Returns how much it took. */
static size_t take_packets(struct client *client, struct mqtt_bytes input)
{
    struct mqtt_bytes rest = input;
    client->is_paused = false;
    for (size_t size; !client->is_paused && (size = whole_packet(client, rest));) {
        client->is_paused = !session_take(client, (struct mqtt_bytes){rest.data, size});
        if (client->is_paused)
            break;
        /* A SUBSCRIBE may search all retained messages, so others get a turn after each. */
        if ((uint8_t)rest.data[0] >> 4 == MQTT_SUBSCRIBE && size < rest.size) {
            client->is_paused = true;
            client_touch(client);
        }
        rest.data += size;
        rest.size -= size;
    }
    if (rest.size < input.size)
        client->heard = node_clock();
    return input.size - rest.size;
}

static void take_input(struct client *client)
{
    if (!client->input.has_failed)
        buffer_consume(&client->input, take_packets(client, mqtt_bytes_of(&client->input)));
}

static void discard_output(struct client *client)
{
    buffer_discard(&client->output);
    if (client->large.message)
        message_drop(client->large.message);
    client->large.message = NULL;
}

/* A client may publish and hang up at once, so what it sent still counts. */
static void hang_up(struct client *client)
{
    if (client->has_hung_up)
        return;
    ssize_t count;
    for (int i = 0; i < LAST_READS && takes_input(client) &&
                    (count = socket_read(&client->socket, shared_input, READ_SIZE)) > 0;
         i++) {
        buffer_append(&client->input, shared_input, count);
        client->is_paused = true;
    }
    socket_close(&client->socket);
    timeout_clear(&client->timeout);
    outbound_close(client);
    client->has_hung_up = true;
    client_touch(client);
}

static void read_some(struct client *client)
{
    ssize_t count = socket_read(&client->socket, shared_input, READ_SIZE);
    if (count <= 0 && count != -EAGAIN)
        hang_up(client);
    if (count <= 0 || !takes_input(client))
        return;
    if (buffer_size(&client->input)) {
        buffer_append(&client->input, shared_input, count);
        take_input(client);
    } else {
        size_t taken = take_packets(client, (struct mqtt_bytes){shared_input, count});
        buffer_append(&client->input, shared_input + taken, count - taken);
    }
}

static void note_written(struct client *client, size_t count)
{
    struct message *large = client->large.message;
    if (large) {
        size_t before = sure_min(count, client->large.before);
        size_t payload = sure_min(count - before, large->publish.payload.size - client->large.sent);
        client->large.before -= before;
        client->large.sent += payload;
        count -= payload;
        if (client->large.sent == large->publish.payload.size) {
            message_drop(large);
            client->large.message = NULL;
        }
    }
    buffer_consume(&client->output, count);
}

static void write_once(struct client *client)
{
    struct mqtt_bytes output = mqtt_bytes_of(&client->output);
    struct iovec parts[3] = {{(char *)output.data, output.size}};
    const struct message *large = client->large.message;
    if (large) {
        struct mqtt_bytes payload = large->publish.payload;
        size_t before = client->large.before, sent = client->large.sent;
        parts[0].iov_len = before;
        parts[1] = (struct iovec){(char *)payload.data + sent, payload.size - sent};
        parts[2] = (struct iovec){(char *)output.data + before, output.size - before};
    }
    ssize_t count = socket_write(&client->socket, parts, large ? 3 : 1);
    if (count < 0) {
        hang_up(client);
    } else if (count) {
        note_written(client, count);
        if (client->timeout.queue == &stalled) {
            timeout_clear(&client->timeout);
            client->heard = node_clock(); /* its pings may be unread for now */
        }
    }
}

static void write_some(struct client *client)
{
    outbound_resume(client);
    for (int i = 0; i < WRITES_PER_TURN && has_output(client); i++) {
        if (client->output.has_failed)
            hang_up(client);
        if (client->has_hung_up)
            return;
        write_once(client);
        if (has_output(client))
            return;
        outbound_resume(client);
    }
}

static void charge_input(struct client *client)
{
    if (!takes_input(client) || !buffer_size(&client->input)) {
        if (client->input.has_failed)
            session_fail(client, MQTT_QUOTA_EXCEEDED, "the gateway is out of memory");
        buffer_discard(&client->input);
    }
    struct realm *realm = client->realm;
    if (!realm)
        return;
    size_t size = client->input.capacity;
    bool grows = size > client->input_charged;
    realm->input_size += size - client->input_charged;
    client->input_charged = size;
    if (client->input.has_failed || (grows && realm->input_size > MAX_REALM_INPUT))
        session_fail(client, MQTT_QUOTA_EXCEEDED, "its app's clients are sending too much at once");
}

static void leave_due(struct client *client)
{
    if (client->is_due) {
        TAILQ_REMOVE(&due, client, due);
        due_count--;
    }
    client->is_due = false;
}

static void destroy(struct client *client)
{
    leave_due(client);
    timeout_clear(&client->timeout);
    buffer_discard(&client->input);
    discard_output(client);
    free(client);
}

static void await_next(struct client *client)
{
    if (client->stage == CLIENT_LINGERING) {
        /* Closing with input unread sends a reset, which can overtake our last words. */
        if (!has_output(client) && !client->has_ended_writing) {
            client->has_ended_writing = true;
            socket_end_writing(&client->socket);
        }
        timeout_set(&client->timeout, &lingering);
    } else if (has_output(client)) {
        timeout_set(&client->timeout, &stalled);
    } else if (client->stage != CLIENT_NEW) {
        timeout_clear(&client->timeout);
    }
    bool reads = !client->is_paused || !takes_input(client);
    socket_await(&client->socket, has_output(client) ? SOCKET_WRITABLE
                                  : reads            ? SOCKET_READABLE
                                                     : SOCKET_GONE);
}

static void settle(struct client *client)
{
    if (client->has_hung_up && !client->is_paused && takes_input(client))
        client->stage = CLIENT_ENDING;
    charge_input(client);
    if (client->stage == CLIENT_ENDING)
        session_close(client);
    write_some(client);
    if (client->has_hung_up || !has_output(client))
        discard_output(client);

    if (!client->has_hung_up)
        await_next(client);
    else if (client->stage == CLIENT_LINGERING)
        destroy(client);
}

static void on_turn(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    for (size_t count = due_count; count && !TAILQ_EMPTY(&due); count--) {
        struct client *client = TAILQ_FIRST(&due);
        leave_due(client);
        if (client->is_paused)
            take_input(client);
        settle(client);
    }
}

void client_touch(struct client *client)
{
    static ev_timer turn;
    if (client->is_due)
        return;
    client->is_due = true;
    TAILQ_INSERT_TAIL(&due, client, due);
    due_count++;
    if (!ev_is_active(&turn) && !ev_is_pending(&turn)) {
        ev_timer_init(&turn, on_turn, 0, 0);
        ev_timer_start(EV_DEFAULT, &turn);
    }
}

static void on_socket(struct socket *socket, enum socket_event event)
{
    struct client *client = CLIENT_OF(socket, socket);
    /* While output waits, input is read only as often as there is room for more. */
    if (event == SOCKET_GONE)
        hang_up(client);
    else if (!takes_input(client) ? event == SOCKET_READABLE
                                  : !client->is_paused && buffer_size(&client->output) < MAX_OUTPUT)
        read_some(client);
    settle(client);
}

static void on_timeout(struct timeout *timeout)
{
    struct client *client = CLIENT_OF(timeout, timeout);
    if (client->stage == CLIENT_CONNECTED)
        session_fail(client, MQTT_QUOTA_EXCEEDED, "it has read nothing for 30 s");
    if (client->stage == CLIENT_NEW)
        client->stage = CLIENT_ENDING;
    hang_up(client);
}

struct socket *client_accept(void *may_be_anonymous)
{
    struct client *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->socket.ready = on_socket;
    client->may_be_anonymous = may_be_anonymous;
    client->version = MQTT_3_1_1;
    client->max_packet = UINT32_MAX;
    timeout_set(&client->timeout, &silent);
    return &client->socket;
}
