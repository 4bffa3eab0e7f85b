/*
 * The packets of MQTT 3.1.1 and 5, as a server reads and writes them. It knows no client and no
 * socket, and what it decodes points into the bytes that it was given.
 */
#pragma once

#include "mqtt/buffer.h"

#include <stdint.h>
#include <sys/types.h>

enum mqtt_version { MQTT_3_1_1 = 4, MQTT_5 = 5 };

enum mqtt_type {
    MQTT_CONNECT = 1,
    MQTT_CONNACK,
    MQTT_PUBLISH,
    MQTT_PUBACK,
    MQTT_SUBSCRIBE = 8,
    MQTT_SUBACK,
    MQTT_UNSUBSCRIBE,
    MQTT_UNSUBACK,
    MQTT_PINGREQ,
    MQTT_PINGRESP,
    MQTT_DISCONNECT,
};

/* Version 5's. The encoder says what it can of them in 3.1.1. */
enum mqtt_reason {
    MQTT_SUCCESS = 0,
    MQTT_NO_SUCH_SUBSCRIPTION = 0x11,
    MQTT_UNSPECIFIED_ERROR = 0x80,
    MQTT_MALFORMED = 0x81,
    MQTT_PROTOCOL_ERROR = 0x82,
    MQTT_IMPLEMENTATION_ERROR = 0x83,
    MQTT_BAD_VERSION = 0x84,
    MQTT_BAD_CLIENT_ID = 0x85,
    MQTT_BAD_CREDENTIALS = 0x86,
    MQTT_NOT_AUTHORIZED = 0x87,
    MQTT_BAD_AUTHENTICATION_METHOD = 0x8c,
    MQTT_KEEP_ALIVE_TIMEOUT = 0x8d,
    MQTT_TAKEN_OVER = 0x8e,
    MQTT_BAD_FILTER = 0x8f,
    MQTT_BAD_TOPIC = 0x90,
    MQTT_BAD_TOPIC_ALIAS = 0x94,
    MQTT_TOO_LARGE = 0x95,
    MQTT_QUOTA_EXCEEDED = 0x97,
    MQTT_NO_SUCH_QOS = 0x9b,
    MQTT_NO_SHARED_SUBSCRIPTIONS = 0x9e,
    MQTT_NO_SUBSCRIPTION_IDS = 0xa1,
};

enum mqtt_property_id {
    MQTT_PAYLOAD_FORMAT = 0x01,
    MQTT_MESSAGE_EXPIRY = 0x02,
    MQTT_CONTENT_TYPE = 0x03,
    MQTT_RESPONSE_TOPIC = 0x08,
    MQTT_CORRELATION_DATA = 0x09,
    MQTT_SUBSCRIPTION_ID = 0x0b,
    MQTT_SESSION_EXPIRY = 0x11,
    MQTT_ASSIGNED_CLIENT_ID = 0x12,
    MQTT_AUTHENTICATION_METHOD = 0x15,
    MQTT_AUTHENTICATION_DATA = 0x16,
    MQTT_REQUEST_PROBLEM_INFORMATION = 0x17,
    MQTT_WILL_DELAY = 0x18,
    MQTT_REQUEST_RESPONSE_INFORMATION = 0x19,
    MQTT_SERVER_REFERENCE = 0x1c,
    MQTT_REASON_STRING = 0x1f,
    MQTT_RECEIVE_MAXIMUM = 0x21,
    MQTT_TOPIC_ALIAS_MAXIMUM = 0x22,
    MQTT_TOPIC_ALIAS = 0x23,
    MQTT_MAXIMUM_QOS = 0x24,
    MQTT_USER_PROPERTY = 0x26,
    MQTT_MAXIMUM_PACKET_SIZE = 0x27,
    MQTT_HAS_SUBSCRIPTION_IDS = 0x29,
    MQTT_HAS_SHARED_SUBSCRIPTIONS = 0x2a,
    MQTT_PROPERTY_IDS,
};

struct mqtt_bytes {
    const char *data;
    size_t size;
};

struct mqtt_property {
    enum mqtt_property_id id;
    uint32_t number;
    struct mqtt_bytes name, value; /* only a user property has a name */
};

struct mqtt_properties {
    struct mqtt_bytes bytes;
    uint64_t present; /* a bit for each id */
};

struct mqtt_publish {
    struct mqtt_bytes topic, payload;
    struct mqtt_properties properties;
    uint8_t qos;
    bool is_retained;
};

struct mqtt_connect {
    enum mqtt_version version; /* set as soon as it is known, even if the rest is malformed */
    uint16_t keep_alive;
    bool starts_clean, has_will, has_user;
    struct mqtt_bytes client_id, user, password;
    struct mqtt_publish will;
};

enum mqtt_retain_handling { MQTT_SEND_RETAINED, MQTT_SEND_RETAINED_IF_NEW, MQTT_SEND_NO_RETAINED };

struct mqtt_filter {
    struct mqtt_bytes text;
    uint8_t qos;
    bool skips_own, keeps_retain_flag;
    enum mqtt_retain_handling retain_handling;
};

struct mqtt_packet {
    enum mqtt_type type;
    uint16_t id;
    struct mqtt_properties properties; /* but a PUBLISH has its own */
    union {
        struct mqtt_connect connect;
        struct mqtt_publish publish;
        struct mqtt_bytes filters; /* of SUBSCRIBE and UNSUBSCRIBE */
        uint8_t reason;            /* of PUBACK and DISCONNECT */
    };
};

/* The size of the packet that starts here; 0 while that is not known, and -1 if it is malformed. */
ssize_t mqtt_measure(struct mqtt_bytes input);
/* Checks and takes apart a whole packet from a client. A CONNECT brings its own version. */
enum mqtt_reason mqtt_decode(struct mqtt_bytes whole, enum mqtt_version version,
                             struct mqtt_packet *packet);

/* These walk what mqtt_decode has passed. False at the end. */
bool mqtt_next_property(struct mqtt_bytes *rest, struct mqtt_property *property);
bool mqtt_next_filter(struct mqtt_bytes *rest, enum mqtt_type type, struct mqtt_filter *filter);
uint32_t mqtt_number(const struct mqtt_properties *properties, enum mqtt_property_id id,
                     uint32_t otherwise);

static inline bool mqtt_has(const struct mqtt_properties *properties, enum mqtt_property_id id)
{
    return properties->present >> id & 1;
}

/* Whether it may be sent as a string: UTF-8 without NUL, and short enough. */
bool mqtt_is_text(struct mqtt_bytes text);

static inline struct mqtt_bytes mqtt_text(const char *text)
{
    return (struct mqtt_bytes){text, strlen(text)};
}

static inline struct mqtt_bytes mqtt_bytes_of(const struct buffer *buffer)
{
    return (struct mqtt_bytes){buffer->memory ? buffer_front(buffer) : "", buffer_size(buffer)};
}

/* How many mqtt_move_publish needs. */
static inline size_t mqtt_publish_bytes(const struct mqtt_publish *publish)
{
    return publish->topic.size + 1 + publish->properties.bytes.size + publish->payload.size;
}

/* Copies what it points to, with a NUL after the topic, and points it there. */
void mqtt_move_publish(struct mqtt_publish *publish, char *place);

enum mqtt_shape {
    MQTT_UNKNOWN,
    MQTT_U8,
    MQTT_U16,
    MQTT_U32,
    MQTT_VARINT,
    MQTT_BINARY,
    MQTT_STRING,
    MQTT_PAIR
};
enum mqtt_shape mqtt_shape_of(uint32_t property_id);

/* Each of these appends. Properties and reason codes that a version lacks are left out. */
void mqtt_put_property(struct buffer *out, struct mqtt_property property);
void mqtt_put_connack(struct buffer *out, enum mqtt_version version, enum mqtt_reason reason,
                      struct mqtt_bytes properties);
void mqtt_put_disconnect(struct buffer *out, enum mqtt_version version, enum mqtt_reason reason,
                         struct mqtt_bytes properties);
void mqtt_put_puback(struct buffer *out, uint16_t id, enum mqtt_reason reason);
/* Or an UNSUBACK. A reason for each filter. */
void mqtt_put_suback(struct buffer *out, enum mqtt_version version, enum mqtt_type type,
                     uint16_t id, struct mqtt_bytes reasons);
void mqtt_put_pingresp(struct buffer *out);

/* `expiry` is a further property, unless it is 0. */
size_t mqtt_publish_size(enum mqtt_version version, const struct mqtt_publish *publish,
                         uint32_t expiry);
/* All but the payload. */
void mqtt_put_publish(struct buffer *out, enum mqtt_version version,
                      const struct mqtt_publish *publish, uint32_t expiry, uint16_t id);
