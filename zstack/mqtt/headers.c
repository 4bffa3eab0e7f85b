#include "mqtt/headers.h"

#include "abi/head.h"
#include "http/field.h"

#include <inttypes.h>
#include <openssl/crypto.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

/* Before the name of a user property that cannot be a header. Functions do not see such fields. */
#define HEAD_USER_PREFIX ":mqtt-user:"
#define HEAD_ORIGIN ":mqtt-origin" /* in hex: a byte for the QoS, and the serial */

static const char *const names[] = {
    [MQTT_PAYLOAD_FORMAT] = "Mqtt-Payload-Format",
    [MQTT_MESSAGE_EXPIRY] = "Mqtt-Message-Expiry",
    [MQTT_CONTENT_TYPE] = "Content-Type",
    [MQTT_RESPONSE_TOPIC] = "Mqtt-Response-Topic",
    [MQTT_CORRELATION_DATA] = "Mqtt-Correlation-Data",
};
#define NAME_COUNT (sizeof names / sizeof *names)

static enum mqtt_property_id property_named(struct mqtt_bytes name)
{
    for (size_t id = 0; id < NAME_COUNT; id++)
        if (names[id] && strlen(names[id]) == name.size &&
            !strncasecmp(names[id], name.data, name.size))
            return id;
    return MQTT_USER_PROPERTY;
}

static bool is_header(struct mqtt_bytes name, struct mqtt_bytes value)
{
    return head_is_header(&(struct head_field){name.data, value.data, name.size, value.size});
}

static bool is_topic(struct mqtt_bytes text)
{
    return text.size && !memchr(text.data, '+', text.size) && !memchr(text.data, '#', text.size);
}

static void add_text(struct buffer *head, struct mqtt_bytes text)
{
    buffer_append(head, text.data, text.size);
    buffer_append(head, "", 1);
}

static void add_hex(struct buffer *head, struct mqtt_bytes bytes)
{
    static const char digits[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++)
        buffer_append(head, (char[]){digits[bytes.data[i] >> 4 & 15], digits[bytes.data[i] & 15]},
                      2);
    buffer_append(head, "", 1);
}

static bool add_property(struct buffer *head, const struct mqtt_property *property)
{
    if (property->id == MQTT_USER_PROPERTY) {
        if (!is_header(property->name, property->value) ||
            property_named(property->name) != MQTT_USER_PROPERTY ||
            http_field_is_local(http_field_named(property->name.data, property->name.size)))
            buffer_append(head, HEAD_USER_PREFIX, strlen(HEAD_USER_PREFIX));
        add_text(head, property->name);
        add_text(head, property->value);
        return true;
    }
    if (property->id >= NAME_COUNT || !names[property->id])
        return true; /* a will's delay */

    struct mqtt_bytes name = mqtt_text(names[property->id]);
    enum mqtt_shape shape = mqtt_shape_of(property->id);
    add_text(head, name);
    if (shape == MQTT_STRING) {
        add_text(head, property->value);
        return is_header(name, property->value) &&
               (property->id != MQTT_RESPONSE_TOPIC || is_topic(property->value));
    }
    if (shape == MQTT_BINARY) {
        add_hex(head, property->value);
    } else {
        char digits[sizeof "4294967295"];
        snprintf(digits, sizeof digits, "%" PRIu32, property->number);
        add_text(head, mqtt_text(digits));
    }
    return true;
}

bool mqtt_head_from_properties(struct buffer *head, struct mqtt_bytes properties)
{
    struct mqtt_property property;
    while (mqtt_next_property(&properties, &property))
        if (!add_property(head, &property))
            return false;
    return true;
}

void mqtt_head_add_origin(struct buffer *head, struct mqtt_origin origin)
{
    char bytes[sizeof origin.client + 1] = {origin.qos};
    memcpy(bytes + 1, &origin.client, sizeof origin.client);
    add_text(head, mqtt_text(HEAD_ORIGIN));
    add_hex(head, (struct mqtt_bytes){bytes, sizeof bytes});
}

/* What it gives lasts until the next call. */
static bool read_hex(struct mqtt_bytes text, struct mqtt_bytes *bytes)
{
    static char decoded[UINT16_MAX];
    *bytes = (struct mqtt_bytes){decoded, text.size / 2};
    if (text.size % 2 || bytes->size > sizeof decoded)
        return false;
    for (size_t i = 0; i < bytes->size; i++) {
        int high = OPENSSL_hexchar2int(text.data[2 * i]);
        int low = OPENSSL_hexchar2int(text.data[2 * i + 1]);
        if (high < 0 || low < 0)
            return false;
        decoded[i] = high << 4 | low;
    }
    return true;
}

static void read_origin(struct mqtt_bytes text, struct mqtt_origin *origin)
{
    struct mqtt_bytes bytes;
    if (read_hex(text, &bytes) && bytes.size == sizeof origin->client + 1) {
        origin->qos = bytes.data[0] != 0;
        memcpy(&origin->client, bytes.data + 1, sizeof origin->client);
    }
}

/* Turns a value, which ends in NUL, from a header's form into its property's. */
static bool read_value(struct mqtt_property *property)
{
    enum mqtt_shape shape = mqtt_shape_of(property->id);
    struct mqtt_bytes text = property->value;
    if (shape == MQTT_BINARY)
        return read_hex(text, &property->value);
    if (shape >= MQTT_STRING)
        return mqtt_is_text(property->name) && mqtt_is_text(text) &&
               (property->id != MQTT_RESPONSE_TOPIC || is_topic(text));
    unsigned long number = strtoul(text.data, NULL, 10);
    property->number = number;
    return text.size && strspn(text.data, "0123456789") == text.size &&
           number <= (shape == MQTT_U8 ? 1 : UINT32_MAX);
}

struct mqtt_head_summary mqtt_properties_from_head(struct buffer *properties,
                                                   struct mqtt_bytes head)
{
    struct mqtt_head_summary summary = {.origin.qos = 1};
    uint64_t seen = 0;
    struct head_field field;
    for (const char *at = head.data; head.size && head_next(&at, head.data + head.size, &field);) {
        struct mqtt_property property = {.name = {field.name, field.name_size},
                                         .value = {field.value, field.value_size}};
        property.id = property_named(property.name);
        if (!strncmp(field.name, HEAD_USER_PREFIX, strlen(HEAD_USER_PREFIX))) {
            property.name = mqtt_text(field.name + strlen(HEAD_USER_PREFIX));
        } else if (field.name[0] == ':') {
            if (!strcmp(field.name, HEAD_ORIGIN))
                read_origin(property.value, &summary.origin);
            continue;
        }

        bool repeats = property.id != MQTT_USER_PROPERTY && seen >> property.id & 1;
        seen |= 1ULL << property.id;
        if (repeats || !read_value(&property)) {
            summary.has_lost_fields = true;
        } else if (property.id == MQTT_MESSAGE_EXPIRY) {
            summary.expires = true;
            summary.expiry = property.number;
        } else {
            mqtt_put_property(properties, property);
        }
    }
    return summary;
}
