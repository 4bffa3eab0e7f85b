/* The last retained message of each of an app's topics. */
#pragma once

#include "mqtt/realm.h"

struct retained {
    struct message *message;
    struct topic_node *node;
    LIST_ENTRY(retained) entry;
};

/* Replaces the topic's message, or with an empty payload removes it. */
void retained_put(struct realm *realm, struct message *message);
/* Whether about this many bytes would fit in place of what the topic has. */
bool retained_has_room(struct realm *realm, const char *topic, size_t size);
/* Forgets those that have expired or are no longer exported. */
void retained_sweep(struct realm *realm);

/* retained_file.c. The first loads the apps that are here. 0 or -errno. */
int retained_file_open(int state);
void retained_file_load(struct realm *realm);
/* Soon, and without waiting for the disk. */
void retained_file_save(struct realm *realm);
