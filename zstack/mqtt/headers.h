/* A message's MQTT 5 properties as the fields of an event's head, and back. */
#pragma once

#include "mqtt/codec.h"

/* What MQTT's subscribers need to know of a message, beyond its properties. */
struct mqtt_origin {
    uint64_t client; /* its publisher's serial; 0 for a function */
    uint8_t qos;
};

/* Appends. False if a content type or a response topic is not fit to be a header. */
bool mqtt_head_from_properties(struct buffer *head, struct mqtt_bytes properties);
void mqtt_head_add_origin(struct buffer *head, struct mqtt_origin origin);

struct mqtt_head_summary {
    struct mqtt_origin origin;
    bool expires, has_lost_fields; /* which were not text, or not what their names promise */
    uint32_t expiry;               /* seconds. It is not among the properties, since it runs down */
};

/* Appends. The head may be any bytes. */
struct mqtt_head_summary mqtt_properties_from_head(struct buffer *properties,
                                                   struct mqtt_bytes head);
