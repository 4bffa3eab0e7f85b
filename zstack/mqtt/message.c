#include "mqtt/message.h"

#include "mqtt/notice.h"

#include <stdlib.h>

bool message_from_event(struct message *message, struct topic_space *space,
                        const struct event *event)
{
    static struct buffer topic, properties;
    struct mqtt_bytes app = mqtt_text(events_app(space));
    buffer_clear(&topic);
    buffer_append(&topic, app.data, app.size);
    buffer_append(&topic, "/", 1);
    buffer_append(&topic, event->topic, strlen(event->topic) + 1);
    buffer_clear(&properties);
    struct mqtt_head_summary head =
        mqtt_properties_from_head(&properties, (struct mqtt_bytes){event->head, event->head_size});
    if (topic.has_failed || properties.has_failed)
        return mqtt_notice(space, "an event was not sent: the gateway is out of memory");

    *message = (struct message){
        .publish = {.topic = {buffer_front(&topic), buffer_size(&topic) - 1},
                    .payload = {event->size ? event->data : "", event->size},
                    .properties.bytes = mqtt_bytes_of(&properties),
                    .qos = head.origin.qos,
                    .is_retained = event->is_retained},
        .space = space,
        .publisher = head.origin.client,
        .expires = head.expires ? time(NULL) + head.expiry : 0,
    };
    if (!mqtt_is_text(message->publish.topic))
        return mqtt_notice(space, "an event was not sent: its topic is not UTF-8");
    if (head.has_lost_fields)
        mqtt_notice(space, "an event went without a header that MQTT cannot carry; use UTF-8, and "
                           "give Content-Type and each Mqtt- header once and in its proper form");
    return true;
}

static struct message *copy_of(const struct message *message)
{
    struct message *copy = malloc(message_size(message));
    if (!copy)
        return NULL;
    *copy = *message;
    copy->holds = 1;
    mqtt_move_publish(&copy->publish, (char *)(copy + 1));
    return copy;
}

struct message *message_hold(struct message *message)
{
    if (!message->holds && !message->copy)
        message->copy = copy_of(message);
    struct message *held = message->holds ? message : message->copy;
    if (held)
        held->holds++;
    return held;
}

void message_drop(struct message *message)
{
    struct message *held = message->holds ? message : message->copy;
    if (held && !--held->holds)
        free(held);
}
