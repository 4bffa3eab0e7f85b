/*
 * load PORT PREFIX QOS SENSORS MS: each sensor publishes a reading, and another once that has come
 * out of the chain. Checks each one, and prints how many came in how many seconds.
 */
#include "../../baseline/net/loop.h"
#include "../../baseline/net/mqtt.h"
#include "../chain/reading.h"

#include <stdio.h>

#define MAX_SENSORS 4096
#define PATIENCE_MS 20000

static struct mqtt publisher, subscriber;
static struct reading expected[MAX_SENSORS];
static char topic[64];
static int qos;
static uint64_t sent, heard, acknowledged, stop_at;

static void publish(uint64_t sensor)
{
    struct reading *reading = &expected[sensor];
    *reading = (struct reading){sensor, {++sent, sensor, [6] = ~sent}};
    mqtt_publish(&publisher, topic, reading, sizeof *reading, qos, false);
    for (int stage = 0; stage < STAGES; stage++)
        reading_convert(reading);
}

static void hear(const struct mqtt_packet *packet, bool goes_on)
{
    struct reading reading;
    if (packet->size != sizeof reading)
        errx(1, "a reading has the wrong size");
    memcpy(&reading, packet->payload, sizeof reading);
    if (reading.sensor >= MAX_SENSORS ||
        memcmp(&reading, &expected[reading.sensor], sizeof reading) != 0)
        errx(1, "a reading is wrong, or has come twice");
    expected[reading.sensor].values[0]++;
    heard++;
    mqtt_acknowledge(&subscriber, packet->id);
    if (goes_on)
        publish(reading.sensor);
}

static void on_readable(struct watcher *watcher, uint32_t events)
{
    (void)events;
    struct mqtt *client = watcher->fd == publisher.fd ? &publisher : &subscriber;
    if (!mqtt_read(client))
        errx(1, "the server hung up");
    bool goes_on = loop_now() < stop_at;
    for (struct mqtt_packet packet; mqtt_next(client, &packet);)
        packet.type == MQTT_PUBLISH ? hear(&packet, goes_on) : (void)acknowledged++;
}

int main(int argc, char **argv)
{
    unsigned long sensors = argc == 6 ? strtoul(argv[4], NULL, 10) : 0;
    if (!sensors || sensors > MAX_SENSORS)
        errx(2, "usage: load PORT PREFIX QOS SENSORS MS");
    uint16_t port = strtoul(argv[1], NULL, 10);
    qos = (int)strtol(argv[3], NULL, 10);
    mqtt_dial(&publisher, port);
    mqtt_dial(&subscriber, port);
    snprintf(topic, sizeof topic, "%sout", argv[2]);
    mqtt_subscribe(&subscriber, topic, qos);
    snprintf(topic, sizeof topic, "%sin", argv[2]);
    static struct watcher watchers[2];
    for (int i = 0; i < 2; i++) {
        watchers[i] = (struct watcher){i ? publisher.fd : subscriber.fd, on_readable};
        loop_watch(&watchers[i]);
    }

    uint64_t began = loop_now();
    stop_at = began + strtoul(argv[5], NULL, 10) * 1000000;
    for (uint64_t sensor = 0; sensor < sensors; sensor++)
        publish(sensor);
    while (heard < sent || acknowledged < (qos ? sent : 0)) {
        mqtt_flush(&publisher);
        mqtt_flush(&subscriber);
        loop_wait(PATIENCE_MS);
        if (!loop_step())
            errx(1, "%lu readings were lost", sent - heard);
    }
    printf("%lu %f\n", heard, (double)(loop_now() - began) / 1e9);
}
