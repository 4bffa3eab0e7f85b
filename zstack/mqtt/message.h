/* An event on its way to subscribers. Those that wait for it, or retain it, share one copy. */
#pragma once

#include "abi/bounds.h"
#include "events/events.h"
#include "mqtt/headers.h"

#include <time.h>

struct message {
    struct mqtt_publish publish; /* its topic is APP/TOPIC, and a NUL follows it */
    struct topic_space *space;
    uint64_t publisher;
    time_t expires; /* 0 for never */

    unsigned holds;       /* 0 while it borrows its bytes */
    struct message *copy; /* of one that borrows */
};

/* It borrows from the event, and until the next call. False if MQTT cannot carry the event. */
bool message_from_event(struct message *message, struct topic_space *space,
                        const struct event *event);
/* Gives one that lasts until it is dropped. NULL without memory. */
struct message *message_hold(struct message *message);
/* One that borrows is dropped too, by whoever made it. */
void message_drop(struct message *message);

static inline size_t message_size(const struct message *message)
{
    return sizeof *message + mqtt_publish_bytes(&message->publish);
}

static inline bool message_has_expired(const struct message *message)
{
    return message->expires && time(NULL) > message->expires;
}

/* Without the app's name. */
static inline const char *message_topic(const struct message *message)
{
    return strchr(message->publish.topic.data, '/') + 1;
}
