/*
 * One connection, and its session, which ends with it. Whatever happens to a client is only noted,
 * and its next settling acts on it. So no client is freed while another's event is being handled.
 */
#pragma once

#include "mqtt/realm.h"
#include "tcp/socket.h"
#include "tcp/timeout.h"

#define MQTT_MAX_PACKET (16 * SURE_MIB)
#define MQTT_RECEIVE_WINDOW 1024 /* a client's events that may be under way */
#define MQTT_WRITE_SIZE (64 * SURE_KIB)

#define CLIENT_OF(pointer, member) \
    ((struct client *)((char *)(pointer)-offsetof(struct client, member)))

enum client_stage {
    CLIENT_NEW,
    CLIENT_CONNECTED,
    CLIENT_ENDING,    /* it takes and gets no more, and its session ends as it next settles */
    CLIENT_LINGERING, /* until it has had our last words */
};

/* An idle one holds no buffer. */
struct client {
    struct socket socket; /* first */
    enum client_stage stage;
    enum mqtt_version version;
    bool may_be_anonymous;

    /* connection.c */
    bool has_hung_up; /* the socket is closed, but what came from it is still taken */
    bool is_paused;   /* `input` starts with a packet that has to wait */
    bool is_due, has_ended_writing;
    TAILQ_ENTRY(client) due;
    struct buffer input, output;
    size_t input_charged;
    struct timeout timeout;
    uint64_t heard;
    /* A large payload is not copied: its rest goes out after the first `before` bytes of output. */
    struct {
        struct message *message;
        size_t before, sent;
    } large;

    /* session.c */
    struct realm *realm; /* NULL while there is no session */
    LIST_ENTRY(client) entry;
    struct mqtt_bytes id; /* empty if it is not among the realm's */
    uint64_t serial, secret_serial;
    uint32_t max_packet;
    uint64_t max_silence;
    ev_timer keep_alive;
    struct will *will;

    /* inbound.c */
    struct publisher publisher;
    struct topic_space *last_space;
    struct buffer receipts;
    uint64_t receipts_sent;

    /* subscriptions.c */
    LIST_HEAD(, subscription) subscriptions;
    size_t subscriptions_cost;
    struct match {
        struct client *next;
        bool is_listed, keeps_retain_flag;
        uint8_t qos;
    } match;

    /* outbound.c */
    struct buffer deliveries, held_spaces;
    size_t backlog;
    uint16_t window, unacknowledged, last_id;
    struct timeout behind;
};

/* audience.c */
extern struct audience mqtt_audience;

/* connection.c */
struct socket *client_accept(void *may_be_anonymous);
/* Has it settle in the loop's next turn, once for all that happens in this one. */
void client_touch(struct client *client);

/* session.c. False if the packet has to wait; whatever ends the wait touches the client. */
bool session_take(struct client *client, struct mqtt_bytes whole);
/* Tells the client why, as far as its version can, and the operator too. */
void session_fail(struct client *client, enum mqtt_reason reason, const char *why);
void session_close(struct client *client);
void sessions_check_secret(struct realm *realm);

/* inbound.c */
void inbound_open(struct client *client);
/* False if it has to wait. */
bool inbound_publish(struct client *client, const struct mqtt_publish *publish, uint16_t id);
/* False, having failed the session, if the client may not publish it. */
bool inbound_keep_will(struct client *client, const struct mqtt_publish *will);
void inbound_forget_will(struct client *client);
/* Publishes the will, if there is one. */
void inbound_close(struct client *client);

/* subscriptions.c */
void subscriptions_change(struct client *client, const struct mqtt_packet *packet);
void subscriptions_close(struct client *client);
void subscriptions_deliver(struct realm *realm, struct message *message);

/* outbound.c */
enum delivery_kind { DELIVERY_LIVE, DELIVERY_LIVE_FLAGGED, DELIVERY_RETAINED };
void outbound_send(struct client *client, struct message *message, uint8_t qos,
                   enum delivery_kind kind);
/* Moves what has waited into the output, as far as there is room. */
void outbound_resume(struct client *client);
void outbound_acknowledge(struct client *client);
void outbound_close(struct client *client);
