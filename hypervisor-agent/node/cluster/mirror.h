/*
 * The agent's copy of what etcd holds under MIRROR_PREFIX, with every value sealed there. Two
 * threads do the waiting: one follows changes, and one writes and keeps this node's lease. All that
 * is here runs on the event loop. While etcd is away, the copy stays as it was.
 */
#pragma once

#include "node/node.h"

#include <jansson.h>

#define MIRROR_PREFIX "/sure/"
#define MIRROR_ANY_REVISION (-1)
#define MIRROR_MAX_VALUE (1024UL * 1024) /* below etcd's own default limit */

struct mirror_entry {
    const json_t *value; /* NULL if there is no such key */
    int64_t revision, created;
};

struct mirror_listener {
    void (*changed)(const char *key, struct mirror_entry entry);
    /* After each batch of those; `is_all` when all of etcd has just been read. */
    void (*settled)(bool is_all);
};

enum mirror_state { MIRROR_OPEN, MIRROR_UNREACHABLE, MIRROR_REFUSED };

/* Reads etcd once, and says why if it cannot. The listener hears of it when the loop first turns.
 */
enum mirror_state mirror_open(const struct node_cluster *options, const struct mirror_listener *to);
void mirror_start(void);
/* Gives up the lease, and waits briefly for that. */
void mirror_stop(void);

struct mirror_entry mirror_get(const char *key);

/* Holds a key for as long as this node lives and reaches etcd. Takes the value over. */
void mirror_announce(const char *key, json_t *value);

/*
 * Writes, or with NULL deletes, if the key is at that revision (0: absent). Takes the value over.
 * `done`, unless NULL, gets the new revision; or 0, and why.
 */
typedef void mirror_callback(void *context, int64_t revision, const char *fault);
void mirror_write(const char *key, json_t *value, int64_t revision, mirror_callback *done,
                  void *context);
