/* What the cluster calls each service, where its requests go, and where its streams began. */
#pragma once

#include "peer/trunk.h"

/* Origins with this bit are on other nodes. No ring's has it: see core/caller.c. */
#define ORIGIN_AWAY (1U << 31)
/* Events from other nodes share these. One that is shared costs balance, never order. */
#define PLACEMENT_FLOWS 64

/* An instance on another node, as the gateway there knows it. */
struct far_origin {
    uint64_t life;
    uint32_t peer, service, origin;
};

struct placement {
    struct service *service;
    char name[FRAME_MAX_NAME + 1];
    size_t name_size;
    uint64_t version;
    LIST_ENTRY(placement) entry;

    uint32_t peer_count, peers[GATEWAY_MAX_PLACES];
    uint32_t turn;
    uint32_t *loads; /* open requests, by peer number */
    size_t load_count;
    bool is_spreading_large; /* the next copy would overtake that body */

    TAILQ_HEAD(origin_list, known_origin) origins; /* the last used first */
    size_t origin_count;
    struct sure_flow flows[PLACEMENT_FLOWS];
};

/* Returns 0 or -errno. */
int placement_set(const struct gateway_place *order);
/* Makes room in `loads`. False without memory. */
bool placement_count_loads_of(struct placement *placement, size_t peer);
/* The service of that name and version, or else its live one, or NULL. */
struct service *placement_find(const char *name, size_t name_size, uint64_t version);

/* A number that stands for it, with this service alone; 0 without memory. */
uint32_t placement_name_origin(struct placement *placement, const struct far_origin *origin);
/* NULL for a number that was never given out for this service, or too long ago. */
const struct far_origin *placement_find_origin(struct placement *placement, uint32_t number);
