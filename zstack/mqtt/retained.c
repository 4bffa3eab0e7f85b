#include "mqtt/retained.h"

#include "mqtt/notice.h"

#include <stdlib.h>

#define MAX_COST (8 * SURE_MIB) /* of one app's */

static size_t cost_of(const struct message *message)
{
    return sizeof(struct retained) + message_size(message) + tree_cost(message_topic(message));
}

static void forget(struct realm *realm, struct retained *retained)
{
    realm->retained_cost -= cost_of(retained->message);
    retained->node->retained = NULL;
    tree_prune(retained->node);
    LIST_REMOVE(retained, entry);
    message_drop(retained->message);
    free(retained);
    retained_file_save(realm);
}

void retained_sweep(struct realm *realm)
{
    realm->swept = time(NULL);
    for (struct retained *each = LIST_FIRST(&realm->retained), *next; each; each = next) {
        next = LIST_NEXT(each, entry);
        if (message_has_expired(each->message) ||
            !events_is_exported(realm->space, message_topic(each->message)))
            forget(realm, each);
    }
}

static struct retained *find(struct realm *realm, const char *topic)
{
    struct topic_node *node = tree_find(&realm->retained_topics, topic);
    return node ? node->retained : NULL;
}

static bool fits(struct realm *realm, const char *topic, size_t cost)
{
    if (realm->retained_cost + cost > MAX_COST && realm->swept != time(NULL))
        retained_sweep(realm);
    const struct retained *old = find(realm, topic);
    return realm->retained_cost + cost <= MAX_COST + (old ? cost_of(old->message) : 0);
}

bool retained_has_room(struct realm *realm, const char *topic, size_t size)
{
    return fits(realm, topic,
                sizeof(struct retained) + sizeof(struct message) + size + tree_cost(topic));
}

static bool add(struct realm *realm, struct message *message)
{
    struct retained *retained = malloc(sizeof *retained);
    struct message *held = retained ? message_hold(message) : NULL;
    struct topic_node *node = held ? tree_add(&realm->retained_topics, message_topic(held)) : NULL;
    if (!node) {
        if (held)
            message_drop(held);
        free(retained);
        return false;
    }
    *retained = (struct retained){.message = held, .node = node};
    node->retained = retained;
    LIST_INSERT_HEAD(&realm->retained, retained, entry);
    realm->retained_cost += cost_of(held);
    retained_file_save(realm);
    return true;
}

void retained_put(struct realm *realm, struct message *message)
{
    /* Even if the new one does not fit: the old one is no longer true. */
    struct retained *old = find(realm, message_topic(message));
    if (old)
        forget(realm, old);
    if (message->publish.payload.size &&
        !(fits(realm, message_topic(message), cost_of(message)) && add(realm, message)))
        mqtt_notice(realm->space,
                    "an event was sent but not retained, as the app's %lu MiB are full; clear "
                    "topics with an empty retained message",
                    MAX_COST / SURE_MIB);
}
