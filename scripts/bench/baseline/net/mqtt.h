/*
 * As much of an MQTT 3.1.1 client as the benchmarks need, on loopback. Many packets share each
 * system call, which libmosquitto's do not.
 */
#pragma once

#include "bytes.h"

#include <stdbool.h>
#include <stdint.h>

enum mqtt_type {
    MQTT_CONNECT = 1,
    MQTT_CONNACK,
    MQTT_PUBLISH,
    MQTT_PUBACK,
    MQTT_SUBSCRIBE = 8,
    MQTT_SUBACK
};

struct mqtt {
    int fd; /* blocking */
    uint16_t last_id;
    struct bytes in, out;
    size_t parsed;
};

/* It lasts until the next mqtt_read. */
struct mqtt_packet {
    enum mqtt_type type;
    uint16_t id; /* of a publish, 0 at QoS 0 */
    const char *topic, *payload;
    size_t topic_size, size;
};

/* These two wait for the server's answer. */
void mqtt_dial(struct mqtt *client, uint16_t port);
void mqtt_subscribe(struct mqtt *client, const char *filter, int qos);

/* These two go with the next mqtt_flush. A publish returns its id. */
uint16_t mqtt_publish(struct mqtt *client, const char *topic, const void *payload, size_t size,
                      int qos, bool retain);
void mqtt_acknowledge(struct mqtt *client, uint16_t id);
void mqtt_flush(struct mqtt *client);

/* False once the server has gone. */
bool mqtt_read(struct mqtt *client);
/* False if no whole packet is left of what has been read. */
bool mqtt_next(struct mqtt *client, struct mqtt_packet *packet);
