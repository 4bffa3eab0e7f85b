/* Section numbers are those of MQTT 5. */
#include "mqtt/codec.h"

#define BIT(id) (1ULL << (id))
#define MESSAGE_PROPERTIES                                                          \
    (BIT(MQTT_PAYLOAD_FORMAT) | BIT(MQTT_MESSAGE_EXPIRY) | BIT(MQTT_CONTENT_TYPE) | \
     BIT(MQTT_RESPONSE_TOPIC) | BIT(MQTT_CORRELATION_DATA))
#define CONNECT_PROPERTIES                                                                  \
    (BIT(MQTT_SESSION_EXPIRY) | BIT(MQTT_RECEIVE_MAXIMUM) | BIT(MQTT_MAXIMUM_PACKET_SIZE) | \
     BIT(MQTT_TOPIC_ALIAS_MAXIMUM) | BIT(MQTT_REQUEST_RESPONSE_INFORMATION) |               \
     BIT(MQTT_REQUEST_PROBLEM_INFORMATION) | BIT(MQTT_AUTHENTICATION_METHOD) |              \
     BIT(MQTT_AUTHENTICATION_DATA))
#define DISCONNECT_PROPERTIES \
    (BIT(MQTT_SESSION_EXPIRY) | BIT(MQTT_REASON_STRING) | BIT(MQTT_SERVER_REFERENCE))
#define NEVER_ZERO \
    (BIT(MQTT_RECEIVE_MAXIMUM) | BIT(MQTT_MAXIMUM_PACKET_SIZE) | BIT(MQTT_SUBSCRIPTION_ID))

enum connect_flag {
    CONNECT_RESERVED = 0x01,
    CONNECT_CLEAN = 0x02,
    CONNECT_WILL = 0x04,
    CONNECT_WILL_QOS = 0x18,
    CONNECT_WILL_RETAIN = 0x20,
    CONNECT_PASSWORD = 0x40,
    CONNECT_USER = 0x80,
};

/* It remembers its first fault, so that a packet is read straight through and judged once. */
struct reader {
    struct mqtt_bytes rest;
    enum mqtt_version version;
    enum mqtt_reason fault;
};

static void demand(struct reader *reader, bool condition, enum mqtt_reason otherwise)
{
    if (!condition && !reader->fault)
        reader->fault = otherwise;
}

static struct mqtt_bytes take(struct reader *reader, size_t size)
{
    demand(reader, size <= reader->rest.size, MQTT_MALFORMED);
    struct mqtt_bytes taken = {reader->rest.data, size <= reader->rest.size ? size : 0};
    reader->rest.data += taken.size;
    reader->rest.size -= taken.size;
    return taken;
}

static uint32_t take_number(struct reader *reader, size_t size)
{
    struct mqtt_bytes bytes = take(reader, size);
    uint32_t number = 0;
    for (size_t i = 0; i < bytes.size; i++)
        number = number << 8 | (uint8_t)bytes.data[i];
    return number;
}

/* 1.5.5 */
static uint32_t take_varint(struct reader *reader)
{
    uint32_t number = 0, byte = 0x80;
    for (int shift = 0; shift < 28 && byte & 0x80; shift += 7) {
        byte = take_number(reader, 1);
        number |= (byte & 0x7f) << shift;
        demand(reader, byte || !shift || reader->version != MQTT_5, MQTT_MALFORMED);
    }
    demand(reader, !(byte & 0x80), MQTT_MALFORMED);
    return number;
}

static struct mqtt_bytes take_binary(struct reader *reader)
{
    return take(reader, take_number(reader, 2));
}

/* 1.5.4, and RFC 3629 */
bool mqtt_is_text(struct mqtt_bytes text)
{
    static const uint32_t least[] = {0, 0x80, 0x800, 0x10000};
    for (size_t i = 0; i < text.size;) {
        uint8_t first = text.data[i++];
        if (first && first < 0x80)
            continue;
        size_t more = first >= 0xf0 ? 3 : first >= 0xe0 ? 2 : 1;
        if (first < 0xc0 || first >= 0xf8 || more > text.size - i)
            return false;
        uint32_t point = first & 0x3f >> more;
        for (size_t end = i + more; i < end; i++) {
            if ((text.data[i] & 0xc0) != 0x80)
                return false;
            point = point << 6 | (text.data[i] & 0x3f);
        }
        if (point < least[more] || point > 0x10ffff || (point >= 0xd800 && point <= 0xdfff))
            return false;
    }
    return text.size <= UINT16_MAX;
}

static struct mqtt_bytes take_string(struct reader *reader)
{
    struct mqtt_bytes text = take_binary(reader);
    demand(reader, mqtt_is_text(text), MQTT_MALFORMED);
    return text;
}

/* 2.2.2.2 */
enum mqtt_shape mqtt_shape_of(uint32_t property_id)
{
    static const uint8_t shapes[MQTT_PROPERTY_IDS] = {
        [MQTT_PAYLOAD_FORMAT] = MQTT_U8,
        [MQTT_MESSAGE_EXPIRY] = MQTT_U32,
        [MQTT_CONTENT_TYPE] = MQTT_STRING,
        [MQTT_RESPONSE_TOPIC] = MQTT_STRING,
        [MQTT_CORRELATION_DATA] = MQTT_BINARY,
        [MQTT_SUBSCRIPTION_ID] = MQTT_VARINT,
        [MQTT_SESSION_EXPIRY] = MQTT_U32,
        [MQTT_ASSIGNED_CLIENT_ID] = MQTT_STRING,
        [MQTT_AUTHENTICATION_METHOD] = MQTT_STRING,
        [MQTT_AUTHENTICATION_DATA] = MQTT_BINARY,
        [MQTT_REQUEST_PROBLEM_INFORMATION] = MQTT_U8,
        [MQTT_WILL_DELAY] = MQTT_U32,
        [MQTT_REQUEST_RESPONSE_INFORMATION] = MQTT_U8,
        [MQTT_SERVER_REFERENCE] = MQTT_STRING,
        [MQTT_REASON_STRING] = MQTT_STRING,
        [MQTT_RECEIVE_MAXIMUM] = MQTT_U16,
        [MQTT_TOPIC_ALIAS_MAXIMUM] = MQTT_U16,
        [MQTT_TOPIC_ALIAS] = MQTT_U16,
        [MQTT_MAXIMUM_QOS] = MQTT_U8,
        [MQTT_USER_PROPERTY] = MQTT_PAIR,
        [MQTT_MAXIMUM_PACKET_SIZE] = MQTT_U32,
        [MQTT_HAS_SUBSCRIPTION_IDS] = MQTT_U8,
        [MQTT_HAS_SHARED_SUBSCRIPTIONS] = MQTT_U8,
    };
    return property_id < MQTT_PROPERTY_IDS ? shapes[property_id] : MQTT_UNKNOWN;
}

static struct mqtt_property take_property(struct reader *reader)
{
    struct mqtt_property property = {.id = take_number(reader, 1)};
    switch (mqtt_shape_of(property.id)) {
    case MQTT_UNKNOWN:
        demand(reader, false, MQTT_MALFORMED);
        property.id = 0;
        break;
    case MQTT_U8: /* each is a flag */
        property.number = take_number(reader, 1);
        demand(reader, property.number <= 1, MQTT_PROTOCOL_ERROR);
        break;
    case MQTT_U16:
        property.number = take_number(reader, 2);
        break;
    case MQTT_U32:
        property.number = take_number(reader, 4);
        break;
    case MQTT_VARINT:
        property.number = take_varint(reader);
        break;
    case MQTT_BINARY:
        property.value = take_binary(reader);
        break;
    case MQTT_STRING:
        property.value = take_string(reader);
        break;
    case MQTT_PAIR:
        property.name = take_string(reader);
        property.value = take_string(reader);
    }
    return property;
}

/* User properties are allowed everywhere, and only they may repeat. */
static struct mqtt_properties take_properties(struct reader *reader, uint64_t allowed)
{
    if (reader->version != MQTT_5)
        return (struct mqtt_properties){0};
    struct mqtt_properties properties = {.bytes = take(reader, take_varint(reader))};
    struct reader inner = {properties.bytes, MQTT_5, reader->fault};
    while (inner.rest.size && !inner.fault) {
        struct mqtt_property property = take_property(&inner);
        uint64_t bit = BIT(property.id);
        if (property.id != MQTT_USER_PROPERTY) {
            demand(&inner, bit & allowed, MQTT_MALFORMED);
            demand(&inner, !(bit & properties.present), MQTT_PROTOCOL_ERROR);
            demand(&inner, property.number || !(bit & NEVER_ZERO), MQTT_PROTOCOL_ERROR);
        }
        properties.present |= bit;
    }
    reader->fault = inner.fault;
    return properties;
}

bool mqtt_next_property(struct mqtt_bytes *rest, struct mqtt_property *property)
{
    if (!rest->size)
        return false;
    struct reader reader = {.rest = *rest, .version = MQTT_5};
    *property = take_property(&reader);
    *rest = reader.rest;
    return true;
}

uint32_t mqtt_number(const struct mqtt_properties *properties, enum mqtt_property_id id,
                     uint32_t otherwise)
{
    struct mqtt_property property;
    for (struct mqtt_bytes rest = properties->bytes; mqtt_next_property(&rest, &property);)
        if (property.id == id)
            return property.number;
    return otherwise;
}

static uint16_t take_id(struct reader *reader)
{
    uint16_t id = take_number(reader, 2);
    demand(reader, id, MQTT_PROTOCOL_ERROR);
    return id;
}

static bool equals(struct mqtt_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && !memcmp(bytes.data, text, bytes.size);
}

/* 3.1 */
static void take_connect(struct reader *reader, struct mqtt_packet *packet)
{
    struct mqtt_connect *connect = &packet->connect;
    struct mqtt_bytes name = take_binary(reader);
    uint32_t level = take_number(reader, 1);
    bool is_current = equals(name, "MQTT");
    demand(reader, is_current || equals(name, "MQIsdp"), MQTT_MALFORMED); /* 3.1's name */
    demand(reader, is_current && (level == MQTT_3_1_1 || level == MQTT_5), MQTT_BAD_VERSION);
    connect->version = reader->version = is_current && level >= MQTT_5 ? MQTT_5 : MQTT_3_1_1;

    uint32_t flags = take_number(reader, 1);
    connect->starts_clean = flags & CONNECT_CLEAN;
    connect->has_will = flags & CONNECT_WILL;
    connect->has_user = flags & CONNECT_USER;
    connect->will.qos = (flags & CONNECT_WILL_QOS) >> 3;
    connect->will.is_retained = flags & CONNECT_WILL_RETAIN;
    demand(reader, !(flags & CONNECT_RESERVED) && connect->will.qos < 3, MQTT_MALFORMED);
    demand(reader, connect->has_will || !(flags & (CONNECT_WILL_QOS | CONNECT_WILL_RETAIN)),
           MQTT_MALFORMED);
    demand(reader, connect->has_user || !(flags & CONNECT_PASSWORD) || level == MQTT_5,
           MQTT_MALFORMED);

    connect->keep_alive = take_number(reader, 2);
    packet->properties = take_properties(reader, CONNECT_PROPERTIES);
    demand(reader,
           mqtt_has(&packet->properties, MQTT_AUTHENTICATION_METHOD) ||
               !mqtt_has(&packet->properties, MQTT_AUTHENTICATION_DATA),
           MQTT_PROTOCOL_ERROR);
    connect->client_id = take_string(reader);
    if (connect->has_will) {
        connect->will.properties =
            take_properties(reader, MESSAGE_PROPERTIES | BIT(MQTT_WILL_DELAY));
        connect->will.topic = take_string(reader);
        connect->will.payload = take_binary(reader);
    }
    connect->user = connect->has_user ? take_string(reader) : mqtt_text("");
    connect->password = flags & CONNECT_PASSWORD ? take_binary(reader) : mqtt_text("");
}

/* 3.3 */
static void take_publish(struct reader *reader, uint32_t flags, struct mqtt_packet *packet)
{
    struct mqtt_publish *publish = &packet->publish;
    bool is_duplicate = flags & 8;
    publish->qos = flags >> 1 & 3;
    publish->is_retained = flags & 1;
    demand(reader, publish->qos < 3 && (publish->qos || !is_duplicate), MQTT_MALFORMED);
    publish->topic = take_string(reader);
    packet->id = publish->qos ? take_id(reader) : 0;
    publish->properties = take_properties(reader, MESSAGE_PROPERTIES | BIT(MQTT_TOPIC_ALIAS));
    demand(reader, publish->topic.size || mqtt_has(&publish->properties, MQTT_TOPIC_ALIAS),
           MQTT_PROTOCOL_ERROR);
    publish->payload = take(reader, reader->rest.size);
}

/* 3.8.3 */
static struct mqtt_filter take_filter(struct reader *reader, enum mqtt_type type)
{
    struct mqtt_bytes text = take_string(reader);
    uint32_t options = type == MQTT_SUBSCRIBE ? take_number(reader, 1) : 0;
    struct mqtt_filter filter = {text, options & 3, options & 4, options & 8, options >> 4 & 3};
    demand(reader, !(options & (reader->version == MQTT_5 ? 0xc0 : 0xfc)), MQTT_MALFORMED);
    demand(reader, filter.qos < 3 && filter.retain_handling <= MQTT_SEND_NO_RETAINED,
           MQTT_PROTOCOL_ERROR);
    return filter;
}

bool mqtt_next_filter(struct mqtt_bytes *rest, enum mqtt_type type, struct mqtt_filter *filter)
{
    if (!rest->size)
        return false;
    struct reader reader = {.rest = *rest, .version = MQTT_5};
    *filter = take_filter(&reader, type);
    *rest = reader.rest;
    return true;
}

static void take_filters(struct reader *reader, struct mqtt_packet *packet)
{
    packet->id = take_id(reader);
    packet->properties =
        take_properties(reader, packet->type == MQTT_SUBSCRIBE ? BIT(MQTT_SUBSCRIPTION_ID) : 0);
    packet->filters = reader->rest;
    demand(reader, reader->rest.size, MQTT_PROTOCOL_ERROR);
    while (reader->rest.size && !reader->fault)
        take_filter(reader, packet->type);
}

/* A packet may end before its reason, or before its properties. */
static void take_reason(struct reader *reader, uint64_t allowed, struct mqtt_packet *packet)
{
    if (reader->version == MQTT_5 && reader->rest.size)
        packet->reason = take_number(reader, 1);
    if (reader->rest.size)
        packet->properties = take_properties(reader, allowed);
}

ssize_t mqtt_measure(struct mqtt_bytes input)
{
    enum { LONGEST_HEADER = 5 };
    struct reader reader = {.rest = input};
    take(&reader, 1);
    size_t remaining = take_varint(&reader);
    if (reader.fault)
        return input.size < LONGEST_HEADER ? 0 : -1;
    return input.size - reader.rest.size + remaining;
}

enum mqtt_reason mqtt_decode(struct mqtt_bytes whole, enum mqtt_version version,
                             struct mqtt_packet *packet)
{
    struct reader reader = {.rest = whole, .version = version};
    uint32_t first = take_number(&reader, 1), flags = first & 0xf;
    take_varint(&reader);
    packet->type = first >> 4;
    packet->properties = (struct mqtt_properties){0};
    packet->reason = MQTT_SUCCESS;

    bool has_filters = packet->type == MQTT_SUBSCRIBE || packet->type == MQTT_UNSUBSCRIBE;
    if (packet->type == MQTT_PUBLISH) {
        take_publish(&reader, flags, packet);
    } else if (packet->type == MQTT_PUBACK) {
        packet->id = take_id(&reader);
        take_reason(&reader, BIT(MQTT_REASON_STRING), packet);
    } else if (packet->type == MQTT_CONNECT) {
        take_connect(&reader, packet);
    } else if (has_filters) {
        take_filters(&reader, packet);
    } else if (packet->type == MQTT_DISCONNECT) {
        take_reason(&reader, DISCONNECT_PROPERTIES, packet);
    } else { /* a server's own, or part of QoS 2 or of enhanced authentication */
        demand(&reader, packet->type == MQTT_PINGREQ, MQTT_PROTOCOL_ERROR);
    }
    demand(&reader, packet->type == MQTT_PUBLISH || flags == (has_filters ? 2 : 0), MQTT_MALFORMED);
    demand(&reader, !reader.rest.size, MQTT_MALFORMED);
    return reader.fault;
}
