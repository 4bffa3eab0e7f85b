/* What a client publishes, its will included, and the acknowledgements that it gets. */
#include "mqtt/client.h"

#include "mqtt/notice.h"
#include "mqtt/retained.h"

#include <errno.h>
#include <stdlib.h>

#define MAX_BYTES_UNDER_WAY (8 * SURE_MIB)
#define NO_RECEIPT UINT64_MAX /* the cookie of an event at QoS 0 */

/* One for each publish at QoS 1 that is not acknowledged, in order. Its number is the cookie. */
struct receipt {
    uint16_t id;
    bool is_ready;
    uint8_t error;
};

struct will {
    struct mqtt_publish publish;
    char bytes[];
};

/* An event, and the memory that it points to. */
struct draft {
    struct topic_space *space;
    struct event event;
    char topic[TOPIC_MAX_SIZE + 1];
};

static enum mqtt_reason reason_for(int error)
{
    if (error == -EBUSY || error == -EAGAIN || error == -ENOSPC)
        return MQTT_QUOTA_EXCEEDED;
    return error == -EACCES ? MQTT_NOT_AUTHORIZED : error ? MQTT_IMPLEMENTATION_ERROR : 0;
}

static const char *explain(int error)
{
    switch (error) {
    case -EACCES:
        return "its topic is not APP/TOPIC, for a topic in the `export.in` of an app that it may "
               "use";
    case -EINVAL:
        return "a topic is too long, or holds a wildcard or a control character";
    case -EILSEQ:
        return "a content type or response topic holds a character that it may not";
    case -EMSGSIZE:
        return "a payload is over max_body, or over 1 MiB for subscribers, or its properties over "
               "32 KiB";
    case -ENOSPC:
        return "the app has no room for another retained message";
    case -EBUSY:
        return "there was no room for an event";
    case -EAGAIN:
        return "an event was over a function's rate";
    case -ETIMEDOUT:
        return "an event's handler timed out";
    default:
        return "an event's handler failed";
    }
}

static void refuse(struct client *client, int error)
{
    session_fail(client,
                 error == -EINVAL     ? MQTT_BAD_TOPIC
                 : error == -EMSGSIZE ? MQTT_TOO_LARGE
                                      : reason_for(error),
                 explain(error));
}

static size_t receipt_count(const struct client *client)
{
    return buffer_size(&client->receipts) / sizeof(struct receipt);
}

static void send_receipts(struct client *client)
{
    while (receipt_count(client) && client->stage == CLIENT_CONNECTED) {
        const struct receipt *first = buffer_front(&client->receipts);
        if (!first->is_ready)
            return;
        if (first->error && client->version != MQTT_5) /* it has no other way to say so */
            refuse(client, -first->error);
        else
            mqtt_put_puback(&client->output, first->id, reason_for(-first->error));
        buffer_consume(&client->receipts, sizeof *first);
        client->receipts_sent++;
    }
    buffer_discard(&client->receipts);
}

static void on_done(struct publisher *publisher, uint64_t cookie, int error)
{
    struct client *client = CLIENT_OF(publisher, publisher);
    if (client->stage != CLIENT_CONNECTED)
        return;
    if (cookie != NO_RECEIPT) {
        struct receipt *receipt = buffer_front(&client->receipts);
        receipt += cookie - client->receipts_sent;
        receipt->is_ready = true;
        receipt->error = -error;
        send_receipts(client);
    } else if (error) {
        mqtt_notice(client->realm->space, "lost an event at QoS 0 from a client at %s: %s",
                    client->socket.peer, explain(error));
    }
    if (cookie != NO_RECEIPT || client->is_paused)
        client_touch(client);
}

void inbound_open(struct client *client)
{
    client->publisher.done = on_done;
}

static struct topic_space *space_named(struct client *client, const char *app, size_t size)
{
    struct topic_space *space = client->realm->space ? client->realm->space : client->last_space;
    if (space && !strncmp(events_app(space), app, size) && !events_app(space)[size])
        return space;
    return client->realm->space ? NULL : (client->last_space = events_space(app, size));
}

/* The event's head lasts until the next call. 0 or -errno. */
static int draft_event(struct client *client, const struct mqtt_publish *publish,
                       struct draft *draft)
{
    struct mqtt_bytes whole = publish->topic;
    const char *slash = memchr(whole.data, '/', whole.size);
    size_t size = slash ? whole.data + whole.size - slash - 1 : 0;
    if (size > TOPIC_MAX_SIZE)
        return -EINVAL;
    if (!size || !(draft->space = space_named(client, whole.data, slash - whole.data)))
        return -EACCES;
    *(char *)mempcpy(draft->topic, slash + 1, size) = 0;

    static struct buffer head;
    buffer_clear(&head);
    if (publish->properties.bytes.size > SURE_MAX_HEAD)
        return -EMSGSIZE;
    if (!mqtt_head_from_properties(&head, publish->properties.bytes))
        return -EILSEQ;
    if (events_is_exported(draft->space, draft->topic)) {
        mqtt_head_add_origin(&head, (struct mqtt_origin){client->serial, publish->qos > 0});
        struct realm *realm = publish->is_retained ? realm_of(draft->space) : NULL;
        if (realm && publish->payload.size &&
            !retained_has_room(realm, draft->topic, mqtt_publish_bytes(publish)))
            return -ENOSPC;
    }
    draft->event =
        (struct event){draft->topic,          mqtt_bytes_of(&head).data, buffer_size(&head),
                       publish->payload.data, publish->payload.size,     publish->is_retained};
    return head.has_failed ? -EBUSY : 0;
}

static int start_event(struct client *client, const struct mqtt_publish *publish, uint64_t cookie)
{
    struct draft draft;
    int error = draft_event(client, publish, &draft);
    return error ? error : events_publish(&client->publisher, draft.space, &draft.event, cookie);
}

bool inbound_publish(struct client *client, const struct mqtt_publish *publish, uint16_t id)
{
    const struct publisher *publisher = &client->publisher;
    if (publish->qos > 1) {
        session_fail(client, MQTT_NO_SUCH_QOS, "QoS 2 is not supported; use 0 or 1");
        return true;
    }
    if (mqtt_has(&publish->properties, MQTT_TOPIC_ALIAS)) {
        session_fail(client, MQTT_BAD_TOPIC_ALIAS, "topic aliases are not supported");
        return true;
    }
    size_t receipts = receipt_count(client);
    if (publisher->events_under_way >= MQTT_RECEIVE_WINDOW || receipts >= MQTT_RECEIVE_WINDOW ||
        publisher->bytes_under_way >= MAX_BYTES_UNDER_WAY)
        return false;

    int error =
        start_event(client, publish, publish->qos ? client->receipts_sent + receipts : NO_RECEIPT);
    if (error == -EBUSY && publisher->events_under_way)
        return false;
    if (error &&
        (!publish->qos || client->version != MQTT_5 || error == -EINVAL || error == -EMSGSIZE)) {
        refuse(client, error);
    } else if (publish->qos) {
        buffer_append(&client->receipts, &(struct receipt){id, error, -error},
                      sizeof(struct receipt));
        if (client->receipts.has_failed)
            refuse(client, -EBUSY);
        else if (error)
            send_receipts(client);
    }
    return true;
}

static int check_will(struct client *client, const struct mqtt_publish *will)
{
    struct draft draft;
    int error = draft_event(client, will, &draft);
    if (error)
        return error;
    return !topic_is_valid(draft.topic, false)                              ? -EINVAL
           : !events_may_publish(draft.space, draft.topic)                  ? -EACCES
           : will->payload.size > events_max_body(draft.space, draft.topic) ? -EMSGSIZE
                                                                            : 0;
}

bool inbound_keep_will(struct client *client, const struct mqtt_publish *will)
{
    struct mqtt_publish checked = *will;
    checked.is_retained = false; /* whether there is room for it will be seen when it is due */
    int error = check_will(client, &checked);
    if (error || !(client->will = malloc(sizeof(struct will) + mqtt_publish_bytes(will)))) {
        refuse(client, error ? error : -EBUSY);
        return false;
    }
    client->will->publish = *will;
    mqtt_move_publish(&client->will->publish, client->will->bytes);
    return true;
}

void inbound_forget_will(struct client *client)
{
    free(client->will);
    client->will = NULL;
}

void inbound_close(struct client *client)
{
    int error = client->will ? start_event(client, &client->will->publish, NO_RECEIPT) : 0;
    if (error)
        mqtt_notice(client->realm->space, "lost the will of a client at %s: %s",
                    client->socket.peer, explain(error));
    inbound_forget_will(client);
    events_forget(&client->publisher);
    buffer_discard(&client->receipts);
}
