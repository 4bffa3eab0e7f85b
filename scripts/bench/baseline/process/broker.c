/*
 * The function's events, through an MQTT broker. sure_publish waits for less here than on a node:
 * for nothing at QoS 0, and at QoS 1 for the broker alone.
 */
#include "../net/mqtt.h"
#include "abi/topic.h"
#include "process.h"

#include <stdio.h>

static struct mqtt broker;
static int qos;
static uint64_t cookie_by_id[UINT16_MAX + 1];
static struct bytes sent_cookies; /* of publishes at QoS 0 that have yet to get their outcome */
static size_t cookies_taken;

static void on_readable(struct watcher *watcher, uint32_t events)
{
    (void)watcher, (void)events;
    if (!mqtt_read(&broker))
        exit(0);
}

void broker_start(const char *settings)
{
    static struct watcher watcher = {.ready = on_readable};
    if (!settings)
        return;
    char *rest, filter[TOPIC_MAX_SIZE + 1];
    mqtt_dial(&broker, strtoul(settings, &rest, 10));
    qos = (int)strtol(rest, &rest, 10);
    for (int length; sscanf(rest, "%1023s%n", filter, &length) == 1; rest += length)
        mqtt_subscribe(&broker, filter, qos);
    watcher.fd = broker.fd;
    loop_watch(&watcher);
}

void broker_describe_subscribers(char *table)
{
    memcpy(mempcpy(table, &(uint16_t){BROKER_TARGET}, sizeof(uint16_t)), "#", 2);
}

void broker_publish(const struct sure_op *op)
{
    uint16_t id = mqtt_publish(&broker, headers_find(op, HEAD_TOPIC, ""), (const char *)op->body,
                               op->body_size, qos, headers_find(op, HEAD_RETAIN, NULL));
    buffer_release(op->buffer);
    if (id)
        cookie_by_id[id] = op->cookie;
    else
        bytes_add(&sent_cookies, &op->cookie, sizeof op->cookie);
}

void broker_reply(const struct sure_op *op)
{
    mqtt_acknowledge(&broker, op->request - BROKER_FIRST_REQUEST);
}

void broker_flush(void)
{
    mqtt_flush(&broker);
}

static void add_outcome(uint64_t cookie)
{
    gate_add_event((struct sure_event){.kind = SURE_EVENT_OUTCOME, .status = 200, .cookie = cookie},
                   NULL, 0, NULL, 0);
}

static void add_request(const struct mqtt_packet *packet)
{
    static struct bytes head;
    head.size = 0;
    bytes_add(&head, HEAD_TOPIC, sizeof HEAD_TOPIC);
    bytes_add(&head, packet->topic, packet->topic_size);
    bytes_add(&head, "", 1);
    struct sure_event event = {
        .kind = SURE_EVENT_REQUEST,
        .status = SURE_REQUEST_EVENT,
        .request = BROKER_FIRST_REQUEST + packet->id,
        .deadline = SURE_NEVER,
    };
    gate_add_event(event, head.data, head.size, packet->payload, packet->size);
}

bool broker_step(void)
{
    if (cookies_taken * sizeof(uint64_t) < sent_cookies.size) {
        add_outcome(((const uint64_t *)sent_cookies.data)[cookies_taken++]);
        return true;
    }
    sent_cookies.size = cookies_taken = 0;
    struct mqtt_packet packet;
    if (!mqtt_next(&broker, &packet))
        return false;
    packet.type == MQTT_PUBLISH ? add_request(&packet) : add_outcome(cookie_by_id[packet.id]);
    return true;
}
