#include "mqtt/codec.h"

#define EXPIRY_PROPERTY_SIZE 5

static inline void put_number(struct buffer *out, uint32_t number, size_t size)
{
    uint8_t bytes[] = {number >> 24, number >> 16, number >> 8, number};
    buffer_append(out, bytes + sizeof bytes - size, size);
}

static void put_varint(struct buffer *out, size_t number)
{
    for (; number >= 0x80; number >>= 7)
        put_number(out, number | 0x80, 1);
    put_number(out, number, 1);
}

static size_t with_varint(size_t size)
{
    return size + 1 + (size >= 1 << 7) + (size >= 1 << 14) + (size >= 1 << 21);
}

static void put_binary(struct buffer *out, struct mqtt_bytes bytes)
{
    put_number(out, bytes.size, 2);
    buffer_append(out, bytes.data, bytes.size);
}

static void put_header(struct buffer *out, enum mqtt_type type, unsigned flags, size_t remaining)
{
    put_number(out, type << 4 | flags, 1);
    put_varint(out, remaining);
}

void mqtt_put_property(struct buffer *out, struct mqtt_property property)
{
    enum mqtt_shape shape = mqtt_shape_of(property.id);
    put_number(out, property.id, 1);
    if (shape == MQTT_PAIR)
        put_binary(out, property.name);
    if (shape >= MQTT_BINARY)
        put_binary(out, property.value);
    else if (shape == MQTT_VARINT)
        put_varint(out, property.number);
    else
        put_number(out, property.number, shape == MQTT_U8 ? 1 : shape == MQTT_U16 ? 2 : 4);
}

static void put_reason(struct buffer *out, enum mqtt_reason reason, struct mqtt_bytes properties)
{
    put_number(out, reason, 1);
    put_varint(out, properties.size);
    buffer_append(out, properties.data, properties.size);
}

/* MQTT 3.1.1, 3.2.2.3. Where none applies, -1: the connection just closes. */
static int return_code(enum mqtt_reason reason)
{
    static const enum mqtt_reason reasons[] = {
        MQTT_SUCCESS,        MQTT_BAD_VERSION,     MQTT_BAD_CLIENT_ID,
        MQTT_QUOTA_EXCEEDED, MQTT_BAD_CREDENTIALS, MQTT_NOT_AUTHORIZED,
    };
    for (size_t code = 0; code < sizeof reasons / sizeof *reasons; code++)
        if (reasons[code] == reason)
            return code;
    return -1;
}

/* No session is ever present. */
void mqtt_put_connack(struct buffer *out, enum mqtt_version version, enum mqtt_reason reason,
                      struct mqtt_bytes properties)
{
    if (version == MQTT_5) {
        put_header(out, MQTT_CONNACK, 0, 2 + with_varint(properties.size));
        put_number(out, 0, 1);
        put_reason(out, reason, properties);
    } else if (return_code(reason) >= 0) {
        put_header(out, MQTT_CONNACK, 0, 2);
        put_number(out, return_code(reason), 2);
    }
}

void mqtt_put_disconnect(struct buffer *out, enum mqtt_version version, enum mqtt_reason reason,
                         struct mqtt_bytes properties)
{
    if (version != MQTT_5)
        return;
    put_header(out, MQTT_DISCONNECT, 0, 1 + with_varint(properties.size));
    put_reason(out, reason, properties);
}

void mqtt_put_puback(struct buffer *out, uint16_t id, enum mqtt_reason reason)
{
    put_header(out, MQTT_PUBACK, 0, reason ? 3 : 2);
    put_number(out, id, 2);
    if (reason)
        put_number(out, reason, 1);
}

void mqtt_put_suback(struct buffer *out, enum mqtt_version version, enum mqtt_type type,
                     uint16_t id, struct mqtt_bytes reasons)
{
    bool is_5 = version == MQTT_5;
    size_t count = is_5 || type == MQTT_SUBACK ? reasons.size : 0;
    put_header(out, type, 0, 2 + is_5 + count);
    put_number(out, id, 2);
    if (is_5)
        put_varint(out, 0);
    for (size_t i = 0; i < count; i++) {
        uint8_t reason = reasons.data[i];
        put_number(out, is_5 || reason < MQTT_UNSPECIFIED_ERROR ? reason : MQTT_UNSPECIFIED_ERROR,
                   1);
    }
}

void mqtt_put_pingresp(struct buffer *out)
{
    put_header(out, MQTT_PINGRESP, 0, 0);
}

static size_t properties_size(const struct mqtt_publish *publish, uint32_t expiry)
{
    return publish->properties.bytes.size + (expiry ? EXPIRY_PROPERTY_SIZE : 0);
}

static size_t remaining_size(enum mqtt_version version, const struct mqtt_publish *publish,
                             uint32_t expiry)
{
    return 2 + publish->topic.size + (publish->qos ? 2 : 0) + publish->payload.size +
           (version == MQTT_5 ? with_varint(properties_size(publish, expiry)) : 0);
}

size_t mqtt_publish_size(enum mqtt_version version, const struct mqtt_publish *publish,
                         uint32_t expiry)
{
    return 1 + with_varint(remaining_size(version, publish, expiry));
}

void mqtt_put_publish(struct buffer *out, enum mqtt_version version,
                      const struct mqtt_publish *publish, uint32_t expiry, uint16_t id)
{
    put_header(out, MQTT_PUBLISH, publish->qos << 1 | publish->is_retained,
               remaining_size(version, publish, expiry));
    put_binary(out, publish->topic);
    if (publish->qos)
        put_number(out, id, 2);
    if (version != MQTT_5)
        return;
    put_varint(out, properties_size(publish, expiry));
    if (expiry)
        mqtt_put_property(out, (struct mqtt_property){.id = MQTT_MESSAGE_EXPIRY, .number = expiry});
    buffer_append(out, publish->properties.bytes.data, publish->properties.bytes.size);
}

static char *move_bytes(struct mqtt_bytes *bytes, char *place)
{
    if (bytes->size)
        memcpy(place, bytes->data, bytes->size);
    bytes->data = place;
    return place + bytes->size;
}

void mqtt_move_publish(struct mqtt_publish *publish, char *place)
{
    place = move_bytes(&publish->topic, place);
    *place++ = 0;
    move_bytes(&publish->payload, move_bytes(&publish->properties.bytes, place));
}
