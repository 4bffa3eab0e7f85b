/* Between the parts of events/, and for the agent's orders. */
#pragma once

#include "contract/orders.h"
#include "events/events.h"

/* A subscription; or with no service, what outside clients may publish. */
struct filter {
    STAILQ_ENTRY(filter) entry;
    struct service *service;
    char text[];
};

STAILQ_HEAD(filters, filter);

struct topic_space {
    char app[SURE_MAX_NAME + 1];
    struct filters subscriptions, imports; /* a service's subscriptions lie together */
    struct service *export;                /* or NULL */
    char *secret;
    uint64_t secret_serial;
    unsigned holds;
    size_t bytes_under_way; /* from outside */
    size_t bytes_arriving;  /* over HTTP, and not yet published */
};

/* spaces.c. These return 0 or -ENOMEM. */

int spaces_stage(enum gateway_order_kind kind, const struct gateway_route *order);
int spaces_commit(const char *app);
/* The next subscription that matches, of another service than `after` has. NULL starts afresh. */
const struct filter *spaces_next_match(const struct topic_space *space, const struct filter *after,
                                       const char *topic);

/* export.c */

void export_announce_change(struct topic_space *space);

/* triggers.c */

/* Starts a scheduled run, unless the last is still going. Returns 0 or -ENOMEM. */
int triggers_pull(struct service *service, const char *name);
