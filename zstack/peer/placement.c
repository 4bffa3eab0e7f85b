#include "peer/placement.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS 1024
/* For one service. Only those that answer with streams count, and the longest unused goes. */
#define MAX_ORIGINS (4 * (size_t)SURE_MAX_INSTANCES)

struct known_origin {
    struct far_origin far;
    uint32_t number;
    TAILQ_ENTRY(known_origin) entry;
};

static LIST_HEAD(placement_list, placement) names[BUCKETS];

/* FNV-1a. */
static struct placement_list *bucket_of(const char *name, size_t size, uint64_t version)
{
    uint32_t hash = 2166136261U + version;
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (uint8_t)name[i]) * 16777619U;
    return &names[hash % BUCKETS];
}

/* The last to have claimed the name comes first. */
static struct service *find_exactly(const char *name, size_t size, uint64_t version)
{
    const struct placement *placement;
    LIST_FOREACH (placement, bucket_of(name, size, version), entry)
        if (placement->version == version && placement->name_size == size &&
            memcmp(placement->name, name, size) == 0 && !placement->service->has_ended)
            return placement->service;
    return NULL;
}

struct service *placement_find(const char *name, size_t name_size, uint64_t version)
{
    struct service *service = find_exactly(name, name_size, version);
    return service ? service : find_exactly(name, name_size, 0);
}

static struct placement *placement_of(struct service *service)
{
    struct placement *placement = service->placement;
    if (placement || !(placement = calloc(1, sizeof *placement)))
        return placement;
    placement->service = service;
    placement->name_size =
        snprintf(placement->name, sizeof placement->name, "%s/%s", service->app, service->function);
    TAILQ_INIT(&placement->origins);
    service->placement = service->follow_ups->placement = placement;
    return placement;
}

bool placement_count_loads_of(struct placement *placement, size_t peer)
{
    if (peer < placement->load_count)
        return true;
    uint32_t *loads = reallocarray(placement->loads, peer + 1, sizeof *loads);
    if (!loads)
        return false;
    placement->loads = loads;
    while (placement->load_count <= peer)
        loads[placement->load_count++] = 0;
    return true;
}

int placement_set(const struct gateway_place *order)
{
    struct service *service = service_numbered(order->service);
    struct placement *placement = placement_of(service);
    if (!placement)
        return -ENOMEM;
    for (size_t i = 0; i < order->peer_count; i++)
        if (!placement_count_loads_of(placement, order->peers[i]))
            return -ENOMEM;
    placement->peer_count = order->peer_count;
    memcpy(placement->peers, order->peers, sizeof placement->peers);

    if (placement->entry.le_prev)
        LIST_REMOVE(placement, entry);
    placement->version = order->version;
    struct placement_list *bucket =
        bucket_of(placement->name, placement->name_size, placement->version);
    LIST_INSERT_HEAD(bucket, placement, entry);
    domain_activate(service->domain);
    return 0;
}

static struct known_origin *use(struct placement *placement, struct known_origin *known)
{
    TAILQ_REMOVE(&placement->origins, known, entry);
    TAILQ_INSERT_HEAD(&placement->origins, known, entry);
    return known;
}

uint32_t placement_name_origin(struct placement *placement, const struct far_origin *origin)
{
    static uint32_t last_number;
    struct known_origin *known;
    TAILQ_FOREACH (known, &placement->origins, entry)
        if (known->far.life == origin->life && known->far.peer == origin->peer &&
            known->far.service == origin->service && known->far.origin == origin->origin)
            return use(placement, known)->number;

    if (placement->origin_count == MAX_ORIGINS) {
        known = use(placement, TAILQ_LAST(&placement->origins, origin_list));
    } else if ((known = malloc(sizeof *known))) {
        TAILQ_INSERT_HEAD(&placement->origins, known, entry);
        placement->origin_count++;
    } else {
        return 0;
    }
    known->far = *origin;
    known->number = ++last_number | ORIGIN_AWAY;
    return known->number;
}

const struct far_origin *placement_find_origin(struct placement *placement, uint32_t number)
{
    struct known_origin *known;
    TAILQ_FOREACH (known, &placement->origins, entry)
        if (known->number == number)
            return &use(placement, known)->far;
    return NULL;
}
