#include "mqtt.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#define READ_SIZE (64 * 1024)
#define REFUSED 0x80

static void add_header(struct bytes *out, enum mqtt_type type, int flags, size_t length)
{
    uint8_t header[5] = {type << 4 | flags}, *end = header + 1;
    for (; length > 127; length >>= 7)
        *end++ = length | 128;
    *end++ = length;
    bytes_add(out, header, end - header);
}

static void add_number(struct bytes *out, uint16_t number)
{
    bytes_add(out, &(uint16_t){htons(number)}, 2);
}

static uint16_t number_at(const uint8_t *bytes)
{
    return bytes[0] << 8 | bytes[1];
}

/* Returns the answer's last byte, which is its code. */
static uint8_t await(struct mqtt *client, enum mqtt_type type)
{
    struct mqtt_packet packet;
    mqtt_flush(client);
    while (!mqtt_next(client, &packet))
        if (!mqtt_read(client))
            errx(1, "the MQTT server hung up");
    return packet.type == type ? packet.payload[packet.size - 1] : REFUSED;
}

void mqtt_dial(struct mqtt *client, uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET,
        .sin_port = htons(port),
        .sin_addr.s_addr = htonl(INADDR_LOOPBACK),
    };
    *client = (struct mqtt){.fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    if (client->fd < 0 || connect(client->fd, (struct sockaddr *)&address, sizeof address) < 0 ||
        setsockopt(client->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) < 0)
        err(1, "cannot connect to port %u", port);
    /* A clean session, with no keep-alive and no id. */
    static const uint8_t hello[] = {0, 4, 'M', 'Q', 'T', 'T', 4, 2, 0, 0, 0, 0};
    add_header(&client->out, MQTT_CONNECT, 0, sizeof hello);
    bytes_add(&client->out, hello, sizeof hello);
    if (await(client, MQTT_CONNACK))
        errx(1, "the MQTT server refused the connection");
}

void mqtt_subscribe(struct mqtt *client, const char *filter, int qos)
{
    add_header(&client->out, MQTT_SUBSCRIBE, 2, 5 + strlen(filter));
    add_number(&client->out, 1);
    add_number(&client->out, strlen(filter));
    bytes_add_text(&client->out, filter);
    bytes_add(&client->out, &(uint8_t){qos}, 1);
    if (await(client, MQTT_SUBACK) != qos)
        errx(1, "the MQTT server refused %s", filter);
}

uint16_t mqtt_publish(struct mqtt *client, const char *topic, const void *payload, size_t size,
                      int qos, bool retain)
{
    size_t topic_size = strlen(topic);
    add_header(&client->out, MQTT_PUBLISH, qos << 1 | retain,
               2 + topic_size + (qos ? 2 : 0) + size);
    add_number(&client->out, topic_size);
    bytes_add(&client->out, topic, topic_size);
    if (qos)
        add_number(&client->out, client->last_id = client->last_id % UINT16_MAX + 1);
    bytes_add(&client->out, payload, size);
    return qos ? client->last_id : 0;
}

void mqtt_acknowledge(struct mqtt *client, uint16_t id)
{
    if (!id)
        return;
    add_header(&client->out, MQTT_PUBACK, 0, 2);
    add_number(&client->out, id);
}

void mqtt_flush(struct mqtt *client)
{
    struct bytes *out = &client->out;
    if (out->size && send(client->fd, out->data, out->size, MSG_NOSIGNAL) != (ssize_t)out->size)
        err(1, "cannot send to the MQTT server");
    out->size = 0;
}

bool mqtt_read(struct mqtt *client)
{
    struct bytes *in = &client->in;
    in->size -= client->parsed;
    bytes_reserve(in, client->parsed + READ_SIZE);
    memmove(in->data, in->data + client->parsed, in->size);
    client->parsed = 0;
    ssize_t count = recv(client->fd, in->data + in->size, READ_SIZE, 0);
    in->size += count > 0 ? count : 0;
    return count > 0;
}

bool mqtt_next(struct mqtt *client, struct mqtt_packet *packet)
{
    size_t left = client->in.size - client->parsed, at = 1, length = 0;
    if (!left)
        return false;
    const uint8_t *bytes = (const uint8_t *)client->in.data + client->parsed;
    do {
        if (at == left)
            return false;
        length |= (size_t)(bytes[at] & 127) << 7 * (at - 1);
    } while (bytes[at++] & 128);
    size_t end = at + length;
    if (end > left)
        return false;
    client->parsed += end;

    *packet = (struct mqtt_packet){.type = bytes[0] >> 4};
    if (packet->type == MQTT_PUBLISH) {
        packet->topic_size = number_at(bytes + at);
        packet->topic = (const char *)bytes + at + 2;
        at += 2 + packet->topic_size;
    }
    if (packet->type == MQTT_PUBACK || (packet->type == MQTT_PUBLISH && bytes[0] & 6)) {
        packet->id = number_at(bytes + at);
        at += 2;
    }
    packet->payload = (const char *)bytes + at;
    packet->size = end - at;
    return true;
}
