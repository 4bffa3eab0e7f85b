/* Who a client is, from its CONNECT to its end, and where each of its packets goes. */
#include "mqtt/client.h"

#include "contract/orders.h"
#include "mqtt/notice.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#define MAX_CLIENT_ID 256
#define LAST_WORDS_FRAMING 10 /* bytes of a CONNACK or DISCONNECT around its reason string */

static void end_with(struct client *client, enum mqtt_reason reason, const char *why)
{
    struct buffer properties = {0};
    if (strlen(why) + LAST_WORDS_FRAMING <= client->max_packet)
        mqtt_put_property(
            &properties, (struct mqtt_property){.id = MQTT_REASON_STRING, .value = mqtt_text(why)});
    if (client->stage == CLIENT_NEW)
        mqtt_put_connack(&client->output, client->version, reason, mqtt_bytes_of(&properties));
    else
        mqtt_put_disconnect(&client->output, client->version, reason, mqtt_bytes_of(&properties));
    buffer_discard(&properties);
    client->stage = CLIENT_ENDING;
    client_touch(client);
}

void session_fail(struct client *client, enum mqtt_reason reason, const char *why)
{
    if (client->stage >= CLIENT_ENDING)
        return;
    mqtt_notice(client->realm ? client->realm->space : NULL, "%s a client at %s: %s",
                client->stage == CLIENT_NEW ? "refused" : "disconnected", client->socket.peer, why);
    end_with(client, reason, why);
}

static bool refuse(struct client *client, enum mqtt_reason reason, const char *why)
{
    session_fail(client, reason, why);
    return false;
}

void session_close(struct client *client)
{
    client->stage = CLIENT_LINGERING;
    struct realm *realm = client->realm;
    if (!realm)
        return;
    inbound_close(client);
    subscriptions_close(client);
    outbound_close(client);
    ev_timer_stop(EV_DEFAULT, &client->keep_alive);
    if (client->id.size)
        tdelete(&client->id, &realm->client_ids, tree_compare);
    free((char *)client->id.data);
    realm->input_size -= client->input_charged;
    LIST_REMOVE(client, entry);
    client->realm = NULL;
}

void sessions_check_secret(struct realm *realm)
{
    struct client *client;
    LIST_FOREACH (client, &realm->clients, entry) {
        if (client->secret_serial != events_secret_serial(realm->space)) {
            inbound_forget_will(client);
            session_fail(client, MQTT_NOT_AUTHORIZED, "the app's secret has changed");
        }
    }
}

static void on_keep_alive(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct client *client = CLIENT_OF(timer, keep_alive);
    uint64_t now = node_clock();
    if (client->is_paused) /* then the silence is ours */
        client->heard = now;
    timer->repeat = seconds_until(client->heard + client->max_silence, now);
    ev_timer_again(loop, timer);
    if (!timer->repeat)
        session_fail(client, MQTT_KEEP_ALIVE_TIMEOUT, "it was silent for 1.5 times its keep-alive");
}

static bool is_supported(struct client *client, const struct mqtt_packet *packet)
{
    const struct mqtt_connect *connect = &packet->connect;
    if (mqtt_has(&packet->properties, MQTT_AUTHENTICATION_METHOD))
        return refuse(client, MQTT_BAD_AUTHENTICATION_METHOD,
                      "enhanced authentication is not supported; give a user name and password");
    if (connect->will.qos > 1 && client->version == MQTT_5)
        return refuse(client, MQTT_NO_SUCH_QOS, "its will has QoS 2; use 0 or 1");
    if (connect->client_id.size > MAX_CLIENT_ID)
        return refuse(client, MQTT_BAD_CLIENT_ID, "its client id is over 256 bytes");
    if (!connect->client_id.size && !connect->starts_clean && client->version != MQTT_5)
        return refuse(client, MQTT_BAD_CLIENT_ID, "an empty client id needs a clean session");
    return true;
}

static bool join_realm(struct client *client, const struct mqtt_connect *connect)
{
    if (!connect->has_user && !client->may_be_anonymous)
        return refuse(client, MQTT_NOT_AUTHORIZED,
                      "give an app's name as the user name, and its export secret as the password");
    struct realm *realm = &anonymous_realm;
    if (connect->has_user) {
        struct topic_space *space = events_space(connect->user.data, connect->user.size);
        if (!space || !events_admits(space, connect->password.data, connect->password.size))
            return refuse(client, MQTT_BAD_CREDENTIALS,
                          "the user name and password are not an app and its export secret");
        if (!(realm = realm_of(space)))
            return refuse(client, MQTT_QUOTA_EXCEEDED, "the gateway is out of memory");
        client->secret_serial = events_secret_serial(space);
    }
    client->realm = realm;
    LIST_INSERT_HEAD(&realm->clients, client, entry);
    return true;
}

static bool claim_id(struct client *client, struct mqtt_bytes id)
{
    void **ids = &client->realm->client_ids;
    struct mqtt_bytes **taken = tfind(&id, ids, tree_compare);
    if (taken) {
        struct client *old = CLIENT_OF(*taken, id);
        session_fail(old, MQTT_TAKEN_OVER, "another client has connected with its id");
        session_close(old); /* now, so that its will comes before the new one's events */
    }
    client->id = (struct mqtt_bytes){strndup(id.data, id.size), id.size};
    if (client->id.data && tsearch(&client->id, ids, tree_compare))
        return true;
    client->id.size = 0;
    return refuse(client, MQTT_QUOTA_EXCEEDED, "the gateway is out of memory");
}

static bool welcome(struct client *client, const struct mqtt_packet *packet, struct mqtt_bytes id)
{
    static const struct mqtt_property terms[] = {
        {.id = MQTT_RECEIVE_MAXIMUM, .number = MQTT_RECEIVE_WINDOW},
        {.id = MQTT_MAXIMUM_PACKET_SIZE, .number = MQTT_MAX_PACKET},
        {.id = MQTT_MAXIMUM_QOS, .number = 1},
        {.id = MQTT_HAS_SUBSCRIPTION_IDS, .number = 0},
        {.id = MQTT_HAS_SHARED_SUBSCRIPTIONS, .number = 0},
    };
    struct buffer properties = {0};
    for (size_t i = 0; i < sizeof terms / sizeof *terms; i++)
        mqtt_put_property(&properties, terms[i]);
    if (mqtt_number(&packet->properties, MQTT_SESSION_EXPIRY, 0))
        mqtt_put_property(&properties, (struct mqtt_property){.id = MQTT_SESSION_EXPIRY});
    if (!packet->connect.client_id.size)
        mqtt_put_property(&properties,
                          (struct mqtt_property){.id = MQTT_ASSIGNED_CLIENT_ID, .value = id});
    mqtt_put_connack(&client->output, client->version, MQTT_SUCCESS, mqtt_bytes_of(&properties));
    buffer_discard(&properties);
    if (buffer_size(&client->output) <= client->max_packet)
        return true;
    buffer_clear(&client->output);
    return refuse(client, MQTT_IMPLEMENTATION_ERROR,
                  "its maximum packet size is below a CONNACK's");
}

static void open_session(struct client *client, const struct mqtt_packet *packet)
{
    const struct mqtt_connect *connect = &packet->connect;
    client->max_packet = mqtt_number(&packet->properties, MQTT_MAXIMUM_PACKET_SIZE, UINT32_MAX);
    client->window = mqtt_number(&packet->properties, MQTT_RECEIVE_MAXIMUM, UINT16_MAX);
    arc4random_buf(&client->serial, sizeof client->serial); /* other nodes see it too */
    client->serial |= 1;
    char assigned[sizeof "sure0123456789abcdef"];
    snprintf(assigned, sizeof assigned, "sure%016" PRIx64, client->serial);
    struct mqtt_bytes id = connect->client_id.size ? connect->client_id : mqtt_text(assigned);

    inbound_open(client);
    if (!is_supported(client, packet) || !join_realm(client, connect) ||
        (connect->has_will && !inbound_keep_will(client, &connect->will)) ||
        !claim_id(client, id) || !welcome(client, packet, id)) {
        inbound_forget_will(client);
        return;
    }
    client->stage = CLIENT_CONNECTED;
    client->max_silence = connect->keep_alive * SURE_SECOND * 3 / 2;
    ev_timer_init(&client->keep_alive, on_keep_alive, 0, seconds_until(client->max_silence, 0));
    ev_timer_again(EV_DEFAULT, &client->keep_alive);
}

bool session_take(struct client *client, struct mqtt_bytes whole)
{
    struct mqtt_packet packet;
    enum mqtt_reason fault = mqtt_decode(whole, client->version, &packet);
    if (client->stage == CLIENT_NEW)
        client->version = packet.connect.version;

    if (fault) {
        session_fail(client, fault,
                     fault == MQTT_BAD_VERSION ? "only MQTT 3.1.1 and 5 are supported"
                     : fault == MQTT_MALFORMED ? "a packet is malformed"
                                               : "a packet breaks the protocol");
    } else if (packet.type == MQTT_PUBLISH) {
        return inbound_publish(client, &packet.publish, packet.id);
    } else if (packet.type == MQTT_PUBACK) {
        outbound_acknowledge(client);
    } else if (packet.type == MQTT_PINGREQ) {
        mqtt_put_pingresp(&client->output);
    } else if (packet.type == MQTT_DISCONNECT) {
        if (packet.reason == MQTT_SUCCESS)
            inbound_forget_will(client);
        client->stage = CLIENT_ENDING;
    } else if (packet.type != MQTT_CONNECT) {
        subscriptions_change(client, &packet);
    } else if (client->stage == CLIENT_NEW) {
        open_session(client, &packet);
    } else {
        session_fail(client, MQTT_PROTOCOL_ERROR, "it sent a second CONNECT");
    }
    return true;
}
