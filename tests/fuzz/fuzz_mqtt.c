/*
 * MQTT's codec and sessions, between clients that send anything and a stand-in for an app's topics.
 * All that a client is sent is well formed, the tree of filters agrees with topic_matches, and when
 * the clients have gone nothing is left of them.
 */
#include "fuzz.h"

#include "mqtt/client.h"
#include "mqtt/retained.h"

#include <errno.h>
#include <stdlib.h>

#define PEERS 4
#define MAX_EVENTS 8

/* An input is a run of: one byte for an action and its peer, one for a size, and that many bytes.
 */
enum action {
    SEND,
    SEND_MORE,
    TAKE,
    HANG_UP,
    FINISH_EVENT,
    FUNCTION_PUBLISHES,
    NEW_SECRET,
    MATCH,
    ACTIONS
};

static struct topic_space {
    uint64_t secret_serial;
    int holds;
    bool is_away;
} only_app;

static struct peer {
    struct client *client; /* NULL once its socket is closed */
    struct buffer sent, received;
    size_t room;
    bool has_hung_up;
} peers[PEERS];

static struct pending {
    struct publisher *publisher;
    uint64_t cookie;
    struct event event;
} pending[MAX_EVENTS];

struct topic_space *events_space(const char *app, size_t size)
{
    return size == 1 && app[0] == 'a' ? &only_app : NULL;
}

const char *events_app(const struct topic_space *space)
{
    require(space == &only_app);
    return "a";
}

bool events_admits(const struct topic_space *space, const void *secret, size_t size)
{
    return space && secret && size == 1;
}

uint64_t events_secret_serial(const struct topic_space *space)
{
    return space->secret_serial;
}

bool events_is_exported(const struct topic_space *space, const char *topic)
{
    return !space->is_away && topic[0] != 'x';
}

bool events_may_publish(const struct topic_space *space, const char *topic)
{
    return events_is_exported(space, topic);
}

bool events_may_subscribe(const struct topic_space *space, const char *filter)
{
    return events_is_exported(space, filter);
}

size_t events_max_body(const struct topic_space *space, const char *topic)
{
    (void)space, (void)topic;
    return 4096;
}

void events_hold(struct topic_space *space)
{
    space->holds++;
}

void events_release(struct topic_space *space)
{
    require(space->holds-- > 0);
}

static char *copy_of(const char *data, size_t size)
{
    return memcpy(calloc(1, size + 1), data, size);
}

int events_publish(struct publisher *publisher, struct topic_space *space,
                   const struct event *event, uint64_t cookie)
{
    if (!topic_is_valid(event->topic, false))
        return -EINVAL;
    if (!events_may_publish(space, event->topic))
        return -EACCES;
    for (struct pending *slot = pending; slot < pending + MAX_EVENTS; slot++) {
        if (slot->event.topic)
            continue;
        *slot = (struct pending){publisher, cookie, *event};
        slot->event.topic = strdup(event->topic);
        slot->event.head = copy_of(event->head, event->head_size);
        slot->event.data = copy_of(event->data, event->size);
        publisher->events_under_way++;
        return 0;
    }
    return -EBUSY;
}

void events_forget(struct publisher *publisher)
{
    for (size_t i = 0; i < MAX_EVENTS; i++)
        if (pending[i].publisher == publisher)
            pending[i].publisher = NULL;
}

static void finish_event(struct pending *slot, int error)
{
    if (!slot->event.topic)
        return;
    mqtt_audience.hear(&mqtt_audience, &only_app, &slot->event);
    if (slot->publisher) {
        slot->publisher->events_under_way--;
        slot->publisher->done(slot->publisher, slot->cookie, error);
    }
    free((char *)slot->event.topic);
    free((char *)slot->event.head);
    free((char *)slot->event.data);
    *slot = (struct pending){0};
}

static void peer_await(struct socket *socket, enum socket_event event)
{
    socket->awaited = event;
}

static ssize_t peer_read(struct socket *socket, char *data, size_t size)
{
    struct peer *peer = socket->state;
    size = sure_min(size, buffer_size(&peer->sent));
    if (!size)
        return peer->has_hung_up ? 0 : -EAGAIN;
    memcpy(data, buffer_front(&peer->sent), size);
    buffer_consume(&peer->sent, size);
    return size;
}

static void check_received(struct peer *peer)
{
    for (;;) {
        struct mqtt_bytes rest = mqtt_bytes_of(&peer->received);
        ssize_t size = mqtt_measure(rest);
        require(size >= 0);
        if (!size || (size_t)size > rest.size)
            return;
        struct mqtt_packet packet;
        enum mqtt_reason fault =
            mqtt_decode((struct mqtt_bytes){rest.data, size}, peer->client->version, &packet);
        bool is_servers_only = packet.type == MQTT_CONNACK || packet.type == MQTT_SUBACK ||
                               packet.type == MQTT_UNSUBACK || packet.type == MQTT_PINGRESP;
        require(!fault || is_servers_only);
        require(packet.type != MQTT_PUBLISH || (size_t)size <= peer->client->max_packet);
        buffer_consume(&peer->received, size);
    }
}

static ssize_t peer_write(struct socket *socket, struct iovec *parts, size_t count)
{
    struct peer *peer = socket->state;
    if (peer->has_hung_up)
        return -EPIPE;
    size_t room = peer->room;
    for (size_t i = 0; i < count; i++) {
        size_t size = sure_min(parts[i].iov_len, peer->room);
        buffer_append(&peer->received, parts[i].iov_base, size);
        peer->room -= size;
    }
    check_received(peer);
    return room - peer->room;
}

static void peer_end_writing(struct socket *socket)
{
    struct peer *peer = socket->state;
    require(!buffer_size(&peer->received));
}

static void peer_close(struct socket *socket)
{
    struct peer *peer = socket->state;
    buffer_discard(&peer->sent);
    buffer_discard(&peer->received);
    *peer = (struct peer){0};
    socket->carrier = NULL;
}

static void arrive(struct peer *peer)
{
    static const struct socket_carrier carrier = {.await = peer_await,
                                                  .read = peer_read,
                                                  .write = peer_write,
                                                  .end_writing = peer_end_writing,
                                                  .close = peer_close};
    struct socket *socket = client_accept(peer == peers ? NULL : peer);
    socket->carrier = &carrier;
    socket->state = peer;
    socket->awaited = SOCKET_READABLE;
    *peer = (struct peer){.client = CLIENT_OF(socket, socket), .room = 300};
}

static void turn(void)
{
    for (struct peer *peer = peers; peer < peers + PEERS; peer++) {
        struct socket *socket = peer->client ? &peer->client->socket : NULL;
        if (socket && (peer->has_hung_up || (socket->awaited == SOCKET_WRITABLE && peer->room) ||
                       (socket->awaited == SOCKET_READABLE && buffer_size(&peer->sent))))
            socket->ready(socket, socket->awaited);
    }
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
}

struct lookout {
    const struct topic_node *wanted;
    int visits;
};

static void count_visit(struct topic_node *node, void *context)
{
    struct lookout *lookout = context;
    lookout->visits += node == lookout->wanted;
}

static void check_match(const char *filter, const char *topic)
{
    if (!topic_is_valid(filter, true) || !topic_is_valid(topic, false))
        return;
    struct topic_node filters = {0}, topics = {0};
    struct lookout of_filter = {tree_add(&filters, filter)}, of_topic = {tree_add(&topics, topic)};
    tree_visit_filters(&filters, topic, count_visit, &of_filter);
    tree_visit_topics(&topics, filter, count_visit, &of_topic);
    require(of_filter.visits == topic_matches(filter, topic) &&
            of_topic.visits == of_filter.visits);
    tree_prune(tree_find(&filters, filter));
    tree_prune(tree_find(&topics, topic));
    require(!filters.children && !filters.any_one && !filters.any_rest && !topics.children);
}

static void act(enum action action, size_t who, const char *data, size_t size)
{
    static const char payload[3 * 1000];
    struct peer *peer = &peers[who];
    char *text = copy_of(data, size);
    size_t first_size = sure_min(strlen(text) + 1, size);
    if (action == SEND || action == SEND_MORE) {
        if (!peer->client)
            arrive(peer);
        buffer_append(&peer->sent, data, size);
    } else if (action == TAKE) {
        peer->room += size * size * size;
    } else if (action == HANG_UP) {
        peer->has_hung_up = true;
    } else if (action == FINISH_EVENT) {
        finish_event(&pending[size % MAX_EVENTS], who ? 0 : -EIO);
    } else if (action == FUNCTION_PUBLISHES && topic_is_valid(text, false)) {
        mqtt_audience.hear(&mqtt_audience, &only_app,
                           &(struct event){text, text + first_size, size - first_size, payload,
                                           who * 1000, size % 2});
    } else if (action == NEW_SECRET) {
        only_app.secret_serial++;
        mqtt_audience.changed(&mqtt_audience, &only_app);
    } else if (action == MATCH) {
        check_match(text, text + first_size);
    }
    free(text);
    if (action != SEND_MORE)
        turn();
}

static bool is_empty(const struct realm *realm)
{
    const struct topic_node *root = &realm->subscriptions;
    return LIST_EMPTY(&realm->clients) && !realm->client_ids && !realm->input_size &&
           !root->children && !root->any_one && !root->any_rest && !realm->retained_cost &&
           !realm->retained_topics.children;
}

void fuzz_run(const uint8_t *input, size_t size)
{
    only_app.is_away = false;
    for (size_t at = 0, length; at + 2 <= size; at += 2 + length) {
        length = sure_min(input[at + 1], size - at - 2);
        act(input[at] / PEERS % ACTIONS, input[at] % PEERS, (const char *)input + at + 2, length);
    }

    struct realm *realm = realm_of(&only_app);
    only_app.is_away = true;
    for (size_t turns = 0; turns < 2 || !is_empty(realm) || !is_empty(&anonymous_realm); turns++) {
        require(turns < size + 2);
        for (size_t i = 0; i < PEERS; i++)
            peers[i].has_hung_up = true;
        turn();
        for (size_t i = 0; i < MAX_EVENTS; i++)
            finish_event(&pending[i], 0);
        retained_sweep(realm);
    }
    for (size_t i = 0; i < PEERS; i++)
        require(!peers[i].client);
    require(!only_app.holds);
}

static struct buffer script;

static void add_step(enum action action, int who, const char *data, size_t size)
{
    buffer_append(&script, (char[]){action * PEERS + who, size}, 2);
    buffer_append(&script, data, size);
}

#define STEP(action, who, text) add_step(action, who, text, sizeof(text) - 1)

/* The length is filled in. */
static void add_packet(int who, int first, const char *rest, size_t size)
{
    add_step(SEND_MORE, who, (char[]){first, size}, 2);
    add_step(SEND, who, rest, size);
}

#define PACKET(who, first, text) add_packet(who, first, text, sizeof(text) - 1)

static void end_seed(void)
{
    fuzz_seed(buffer_front(&script), buffer_size(&script));
    buffer_discard(&script);
}

void fuzz_start(void)
{
    require(ev_default_loop(0));

    PACKET(0, 0x10, "\0\4MQTT\4\356\0\0\0\1i\0\3a/w\0\1w\0\1a\0\1s");
    PACKET(0, 0x82, "\0\1\0\3a/#\1\0\5+/+/t\0");
    PACKET(0, 0x33, "\0\3a/t\0\1hello");
    STEP(FINISH_EVENT, 1, "");
    PACKET(0, 0x40, "\0\1");
    PACKET(0, 0xa2, "\0\2\0\3a/#");
    PACKET(0, 0xc0, "");
    PACKET(1, 0x10, "\0\4MQTT\4\302\0\0\0\1i\0\1a\0\1s");
    STEP(NEW_SECRET, 0, "");
    end_seed();

    PACKET(1, 0x10,
           "\0\4MQTT\5\6\0\0\15\41\0\1\47\0\0\20\0\21\0\0\0\1\0\0\5\30\0\0\0\1\0\3a/w\0\0");
    PACKET(1, 0x82, "\0\1\0\0\1#\31\0\3a/t\4");
    PACKET(1, 0x33,
           "\0\3a/t\0\1\34\1\1\2\0\0\0\11\3\0\1c\10\0\1r\11\0\1d\46\0\1:\0\3\342\202\254hi");
    STEP(FINISH_EVENT, 1, "");
    STEP(FUNCTION_PUBLISHES, 3, "t/u\0Mqtt-Correlation-Data\0ab\0Mqtt-Message-Expiry\0005\0k\0v\0");
    PACKET(1, 0x40, "\0\1\0\0");
    STEP(TAKE, 1, "a good deal of room");
    PACKET(1, 0xe0, "\4\0");
    end_seed();

    STEP(MATCH, 0, "a/+/#\0a/b/c");
    end_seed();
}
