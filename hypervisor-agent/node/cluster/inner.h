/* Between the parts of cluster/. */
#pragma once

#include "node/cluster/cluster.h"
#include "node/cluster/mirror.h"

/* Keys in etcd, after MIRROR_PREFIX. docs/cluster.md says what they hold. */
#define KEY_NODES "nodes/"
#define KEY_APPS "apps/"
#define KEY_DRAINED "drained/"
#define KEY_PLAN "plan"

/* A node that is a member or has been one, this one included. */
struct peer {
    char *name, *address;
    uint16_t port;
    uint32_t number;
    int64_t joined; /* etcd's revision, or 0 while it is no member */
    uint64_t cores, memory;
    bool is_ready, is_drained;
    TAILQ_ENTRY(peer) entry;
};

/* members.c */

extern TAILQ_HEAD(peer_list, peer) peers; /* by name */
extern struct peer *self;
struct peer *peer_named(const char *name);
/* The same, but adds one that is unknown, as no member. */
struct peer *peer_known(const char *name);
/* Whether requests may go there. */
bool peer_is_usable(const struct peer *peer);

/* asking.c */

/* `answer` is as node/node.h has it, or NULL if none came. It lasts for the call. */
typedef void asking_callback(void *context, const struct peer *peer, const json_t *answer);
/* Each callback runs later, never from inside these. With 0 seconds, there is no limit. */
void asking_ask(const struct peer *peer, const json_t *request, double seconds,
                asking_callback *callback, void *context);
/* Asks every other member, and ends with a call for a NULL peer. Takes the request over. */
void asking_ask_all(json_t *request, double seconds, asking_callback *callback, void *context);
/* Passes on to a client what a peer has said, under the peer's name. */
void asking_relay(struct client *client, const struct peer *peer, const json_t *answer);

/* dossiers.c */

void dossiers_hear(const char *app, const json_t *dossier, int64_t revision);
/* Adopts those, once the rest of their batch has been heard. */
void dossiers_take_heard(bool is_all);
/* Whether joining would overwrite none of this node's own apps. If not, says why. */
bool dossiers_check(void);
/* Offers the cluster the apps that it does not have, and tries again what has failed here. */
void dossiers_catch_up(void);
bool dossiers_obey_propose(struct client *client, const json_t *request);
bool dossiers_obey_abandon(struct client *client, const json_t *request);
bool dossiers_obey_adopt(struct client *client, const json_t *request);

/* images.c */

bool images_obey(struct client *client, const json_t *request);

/* steering.c */

/* Where it runs: an object of shares by node, all usable. The caller frees it. */
json_t *steering_shares(const struct function *function);
/* The same of the nodes that `sure place` has named. */
json_t *steering_pins(const struct function *function);
/* After any change in the members or the plan. */
void steering_update(void);

/* planner.c */

void planner_start(void);
bool planner_obey(struct client *client, const json_t *request);

/* log_feed.c */

bool log_feed_obey(struct client *client, const json_t *request);
