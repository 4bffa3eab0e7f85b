/*
 * Messages for one subscriber. A small one goes straight into its output while there is room, and
 * any other waits its turn as a shared copy. A subscriber with too many waiting is behind: it holds
 * their apps until it has caught up, or is dropped.
 */
#include "mqtt/client.h"

#include "mqtt/notice.h"

#define LARGE_PAYLOAD (2 * SURE_KIB)
#define BEHIND SURE_MIB
#define CAUGHT_UP (BEHIND / 2)
#define MAX_BACKLOG (64 * SURE_MIB) /* since events that have started arrive in spite of a hold */

struct delivery {
    struct message *message;
    uint32_t weight; /* in the backlog */
    uint8_t qos;
    bool is_flagged;
};

static void drop_slow(struct client *client)
{
    session_fail(client, MQTT_QUOTA_EXCEEDED, "it takes its messages too slowly");
}

static void on_too_slow(struct timeout *timeout)
{
    drop_slow(CLIENT_OF(timeout, behind));
}

static struct timeout_queue behind = {.seconds = 2, .expired = on_too_slow};

static void hold(struct client *client, struct topic_space *space)
{
    timeout_set(&client->behind, &behind);
    struct topic_space **held = (struct topic_space **)client->held_spaces.memory;
    for (size_t i = 0; i < buffer_size(&client->held_spaces) / sizeof(void *); i++)
        if (held[i] == space)
            return;
    buffer_append(&client->held_spaces, &space, sizeof(void *));
    if (client->held_spaces.has_failed)
        drop_slow(client);
    else
        events_hold(space);
}

static void release_all(struct client *client)
{
    timeout_clear(&client->behind);
    struct topic_space **held = (struct topic_space **)client->held_spaces.memory;
    for (size_t i = 0; i < buffer_size(&client->held_spaces) / sizeof(void *); i++)
        events_release(held[i]);
    buffer_discard(&client->held_spaces);
}

static bool has_room(const struct client *client, const struct delivery *delivery)
{
    return !client->large.message && buffer_size(&client->output) < MQTT_WRITE_SIZE &&
           (!delivery->qos || client->unacknowledged < client->window);
}

static void put(struct client *client, const struct delivery *delivery)
{
    struct message *message = delivery->message;
    if (message_has_expired(message))
        return;
    struct mqtt_publish publish = message->publish;
    publish.qos = delivery->qos;
    publish.is_retained = delivery->is_flagged;
    time_t left = message->expires ? message->expires - time(NULL) : 0;
    uint32_t expiry = left > 0 ? left : message->expires != 0;
    if (mqtt_publish_size(client->version, &publish, expiry) > client->max_packet) {
        mqtt_notice(
            message->space,
            "an event was not sent to a client at %s: it is over the client's maximum packet size",
            client->socket.peer);
        return;
    }
    if (publish.qos) {
        client->unacknowledged++;
        client->last_id = client->last_id % UINT16_MAX + 1;
    }
    mqtt_put_publish(&client->output, client->version, &publish, expiry, client->last_id);
    if (publish.payload.size < LARGE_PAYLOAD) {
        buffer_append(&client->output, publish.payload.data, publish.payload.size);
    } else if ((client->large.message = message_hold(message))) {
        client->large.before = buffer_size(&client->output);
        client->large.sent = 0;
    } else {
        client->output.has_failed = true;
    }
}

static void enqueue(struct client *client, struct delivery delivery)
{
    if (client->backlog > MAX_BACKLOG || !(delivery.message = message_hold(delivery.message))) {
        drop_slow(client);
        return;
    }
    buffer_append(&client->deliveries, &delivery, sizeof delivery);
    if (client->deliveries.has_failed) {
        message_drop(delivery.message);
        drop_slow(client);
    } else if ((client->backlog += delivery.weight) > BEHIND) {
        hold(client, delivery.message->space);
    }
}

void outbound_send(struct client *client, struct message *message, uint8_t qos,
                   enum delivery_kind kind)
{
    if (client->stage != CLIENT_CONNECTED || client->has_hung_up)
        return;
    /* A retained message is in memory anyway, and a new subscriber may take its time over them. */
    size_t weight =
        sizeof(struct delivery) + (kind == DELIVERY_RETAINED ? 0 : message_size(message));
    struct delivery delivery = {message, weight, qos && message->publish.qos,
                                kind != DELIVERY_LIVE};
    if (!buffer_size(&client->deliveries) && has_room(client, &delivery))
        put(client, &delivery);
    else
        enqueue(client, delivery);
    client_touch(client);
}

static void dequeue(struct client *client)
{
    const struct delivery *first = buffer_front(&client->deliveries);
    client->backlog -= first->weight;
    message_drop(first->message);
    buffer_consume(&client->deliveries, sizeof *first);
}

void outbound_resume(struct client *client)
{
    struct buffer *deliveries = &client->deliveries;
    if (client->stage != CLIENT_CONNECTED || !buffer_size(deliveries))
        return;
    while (buffer_size(deliveries) && has_room(client, buffer_front(deliveries))) {
        put(client, buffer_front(deliveries));
        dequeue(client);
    }
    if (!buffer_size(deliveries))
        buffer_discard(deliveries);
    if (client->backlog <= CAUGHT_UP)
        release_all(client);
}

/* Nothing is ever sent again, so which message it is for does not matter. */
void outbound_acknowledge(struct client *client)
{
    if (client->unacknowledged)
        client->unacknowledged--;
    else
        session_fail(client, MQTT_PROTOCOL_ERROR, "it acknowledged a message that it was not sent");
}

void outbound_close(struct client *client)
{
    while (buffer_size(&client->deliveries))
        dequeue(client);
    buffer_discard(&client->deliveries);
    release_all(client);
}
