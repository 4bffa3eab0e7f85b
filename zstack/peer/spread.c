/* Copies a request to every peer that has a link, for what all nodes must hear. */
#include "peer/placement.h"
#include "peer/roles.h"
#include "plane/peers.h"

#include <stdlib.h>
#include <string.h>

struct copy {
    struct exchange exchange; /* first */
    struct spread *spread;
};

struct spread {
    struct service *service;
    size_t left;
    int error;
    bool is_large;
    void (*done)(void *context, int error);
    void *context;
    struct copy copies[]; /* and then their head */
};

static void on_copied(struct exchange *exchange, struct reply *reply)
{
    struct spread *spread = ((struct copy *)exchange)->spread;
    /* A node that has yet to load the app has nobody to tell. */
    if (reply->status < 0 && reply->status != -ENOENT)
        spread->error = reply->status;
    if (--spread->left)
        return;
    if (spread->is_large) {
        spread->service->placement->is_spreading_large = false;
        domain_activate(spread->service->domain);
    }
    spread->done(spread->context, spread->error);
    free(spread);
}

bool peer_is_copy(const struct exchange *exchange)
{
    return exchange->done == on_copied;
}

/* Returns how many there are, or -errno unless each can take a copy now. */
static int count_peers(struct service *service)
{
    int count = 0;
    for (uint32_t peer = 0; peer < peers_numbered(); peer++) {
        if (!peer_trunk(peer))
            continue;
        if (!placement_count_loads_of(service->placement, peer))
            return -EBUSY;
        if (!calling_has_room(peer_trunk(peer), service->domain))
            return -EAGAIN;
        count++;
    }
    return count;
}

static int send_copy(struct exchange *copy, const struct body *body, struct trunk *trunk)
{
    if (body_reserve(&copy->body, copy->service, body->size, body->size))
        return -EBUSY;
    if (body->size)
        memcpy(copy->body.data, body->data, body->size);
    copy->body.size = body->size;
    int error = calling_request(trunk, copy, node_clock());
    if (error)
        body_free(&copy->body);
    return error;
}

int peer_spread(const struct exchange *original, void (*done)(void *context, int error),
                void *context)
{
    struct service *service = original->service;
    if (!service->placement || original->is_from_peer)
        return 0;
    int count = service->placement->is_spreading_large ? -EAGAIN : count_peers(service);
    if (count <= 0)
        return count;
    struct spread *spread =
        malloc(sizeof *spread + count * sizeof(struct copy) + original->head_size);
    if (!spread)
        return -EBUSY;
    *spread = (struct spread){service, .is_large = original->body.size > FRAME_MAX_BODY,
                              .done = done, .context = context};
    const char *head = memcpy(spread->copies + count, original->head, original->head_size);
    for (uint32_t peer = 0; peer < peers_numbered() && !spread->error; peer++) {
        if (!peer_trunk(peer))
            continue;
        struct copy *copy = &spread->copies[spread->left];
        *copy = (struct copy){{.service = service,
                               .head = head,
                               .head_size = original->head_size,
                               .done = on_copied,
                               .deadline = original->deadline,
                               .is_away = true},
                              spread};
        spread->error = send_copy(&copy->exchange, &original->body, peer_trunk(peer));
        spread->left += !spread->error;
    }
    if (spread->left) {
        service->placement->is_spreading_large = spread->is_large;
        return (int)spread->left;
    }
    free(spread);
    return -EBUSY;
}
