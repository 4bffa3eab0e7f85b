/*
 * What MQTT keeps for one app, and for the clients that gave its credentials. Those that gave none
 * share a realm of their own. A realm lasts as long as the gateway.
 */
#pragma once

#include "mqtt/message.h"
#include "mqtt/tree.h"

struct realm {
    struct topic_space *space; /* first: it is the key. NULL for the clients without credentials */
    LIST_HEAD(, client) clients;
    void *client_ids;                /* a tsearch tree */
    struct topic_node subscriptions; /* by whole filter, the app's level included */
    size_t input_size;               /* that its clients have sent, and that waits here */

    struct topic_node retained_topics;
    LIST_HEAD(, retained) retained;
    size_t retained_cost;
    time_t swept;
    bool is_unsaved;
    STAILQ_ENTRY(realm) unsaved;
    SLIST_ENTRY(realm) entry;
};

extern struct realm anonymous_realm;
extern SLIST_HEAD(realms, realm) app_realms;

/* Finds or makes it. NULL without memory. */
struct realm *realm_of(struct topic_space *space);
