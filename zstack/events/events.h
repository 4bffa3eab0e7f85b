/*
 * Where a protocol meets an app's topics. Topics here are without their app's name. All of it runs
 * on the gateway's one event loop, and no callback runs from inside a call to this file.
 */
#pragma once

#include "abi/topic.h"
#include "plane/exchange.h"

/* An app's topics. It lasts as long as the gateway, and exports nothing while its app is away. */
struct topic_space;

/* NULL for an app that has never been here. */
struct topic_space *events_space(const char *app, size_t size);
/* The same for the app that an HTTP host leads to. */
struct topic_space *events_space_of_host(const char *host);
const char *events_app(const struct topic_space *space);

/* NULL while it has none, and then only loopback is let in. It lasts until the next turn. */
const char *events_secret(const struct topic_space *space);
/* In constant time. */
bool events_admits(const struct topic_space *space, const void *secret, size_t size);
/* Changes whenever the secret does, after which whoever gave the old one must go. */
uint64_t events_secret_serial(const struct topic_space *space);

bool events_may_publish(const struct topic_space *space, const char *topic);
/* Whether any exported topic could match. Only exported ones are ever delivered. */
bool events_may_subscribe(const struct topic_space *space, const char *filter);
/* The largest body that all of the topic's subscribers take. */
size_t events_max_body(const struct topic_space *space, const char *topic);

struct event {
    const char *topic;
    const char *head; /* further fields, as in abi/head.h; from a function, any bytes */
    size_t head_size;
    const char *data; /* from a function, it may change as it is read */
    size_t size;
    bool is_retained;
};

/* One client. Its events start in order. Zeroed but for `done`, it is ready for use. */
struct publisher {
    /* Once for each event, when all its handlers have ended, and in any order: 0 or -errno. */
    void (*done)(struct publisher *publisher, uint64_t cookie, int error);
    size_t events_under_way, bytes_under_way; /* to hold the client back by */

    LIST_HEAD(, publication) publications; /* the hub's own */
    LIST_HEAD(, flow) flows;
};

/*
 * Copies an event to each function that subscribes, and to outside subscribers if it is exported to
 * them too. Returns 0, and `done` follows; or -EACCES, -EINVAL, -EMSGSIZE or -EBUSY.
 */
int events_publish(struct publisher *publisher, struct topic_space *space,
                   const struct event *event, uint64_t cookie);
/* `done` runs no more. Its events go on, in order, so a client may publish and hang up. */
void events_forget(struct publisher *publisher);

/*
 * A protocol that has subscribers outside. It hears each exported event once, in each publisher's
 * order, from whichever node, and keeps its own subscriptions and retained events.
 */
struct audience {
    /* The event lasts for the call. */
    void (*hear)(struct audience *audience, struct topic_space *space, const struct event *event);
    /* The app has been deployed or removed, or its secret has changed. */
    void (*changed)(struct audience *audience, struct topic_space *space);
    LIST_ENTRY(audience) entry;
};

void events_add_audience(struct audience *audience);
/* Whether this topic is exported to subscribers now. */
bool events_is_exported(const struct topic_space *space, const char *topic);
/*
 * While an app is held, its functions' exported events wait, and so do their publishers. An
 * audience holds it while a subscriber is behind, and drops that subscriber if it stays so. Holds
 * count up.
 */
void events_hold(struct topic_space *space);
void events_release(struct topic_space *space);
