/* From the plan and the operator's choices to where this node sends each function's requests. */
#include "node/cluster/inner.h"

#include "host/host.h"
#include "state/dossier.h"

#include <stdlib.h>
#include <string.h>

/* An instance that is here only because a peer's view of the plan is not ours. */
#define STRAY_IDLE SURE_SECOND
#define PLAN_LOOK_SECONDS 0.005
#define PLAN_PATIENCE (3 * SURE_SECOND)

static const struct site *site_of(const struct function *function)
{
    return ((const struct release *)function->owner)->site;
}

static const json_t *dossier_of(const struct function *function)
{
    const struct site *site = site_of(function);
    return site->coming == function->owner ? site->proposal : site->dossier;
}

static void add_share(json_t *shares, const char *node, json_int_t share, uint64_t most_nodes)
{
    if (node && peer_is_usable(peer_named(node)) && share > 0 &&
        json_object_size(shares) < most_nodes)
        json_object_set_new(shares, node, json_integer(share));
}

json_t *steering_pins(const struct function *function)
{
    json_t *shares = json_object(), *node;
    size_t i;
    uint64_t most = sure_min(sure_max(release_bounds(function).max, 1), GATEWAY_MAX_PLACES);
    json_array_foreach (
        dossier_entry(dossier_of(function), DOSSIER_PLACES, function->program.spec->name), i, node)
        add_share(shares, json_string_value(node), 1, most);
    return shares;
}

static json_t *planned(const struct function *function)
{
    return json_object_get(mirror_get(KEY_PLAN).value, function->log.name);
}

/* Until there is a plan for it, all nodes still agree on one. */
static const char *stopgap(const struct function *function)
{
    const struct peer *peer = peer_named(commands_text(dossier_of(function), DOSSIER_HOME));
    if (!peer_is_usable(peer))
        for (peer = TAILQ_FIRST(&peers); peer && !peer_is_usable(peer);)
            peer = TAILQ_NEXT(peer, entry);
    return (peer ? peer : self)->name;
}

json_t *steering_shares(const struct function *function)
{
    enum service_kind kind = function->program.spec->kind;
    const json_t *dossier = dossier_of(function);
    if (kind != SERVICE_INSTANCE)
        return json_pack("{si}",
                         kind != SERVICE_STORE || cluster_is_home(dossier)
                             ? self->name
                             : commands_text(dossier, DOSSIER_HOME),
                         1);
    json_t *shares = steering_pins(function), *share;
    const char *node;
    uint64_t most = sure_min(sure_max(release_bounds(function).max, 1), GATEWAY_MAX_PLACES);
    json_t *plan = json_object_size(shares) ? NULL : planned(function);
    json_object_foreach (plan, node, share)
        add_share(shares, node, json_integer_value(share), most);
    if (!json_object_size(shares))
        json_object_set_new(shares, stopgap(function), json_integer(1));
    return shares;
}

bool cluster_is_first_for(const struct function *function)
{
    if (!cluster_is_on())
        return true;
    json_t *shares =
        function->program.spec->kind == SERVICE_INSTANCE ? steering_shares(function) : NULL;
    const char *first = shares ? json_object_iter_key(json_object_iter(shares)) : stopgap(function);
    bool is_first = self->joined && !strcmp(first, self->name);
    json_decref(shares);
    return is_first;
}

json_t *cluster_nodes_of(const struct function *function)
{
    if (!cluster_is_on())
        return NULL;
    json_t *shares = steering_shares(function), *names = json_array(), *share;
    const char *node;
    json_object_foreach (shares, node, share)
        json_array_append_new(names, json_string(node));
    json_decref(shares);
    return names;
}

/* This node's part of `whole`. The parts add up to it, and each is at least `least`. */
static uint64_t own_part(json_t *shares, uint64_t whole, uint64_t least)
{
    uint64_t total = 0, before = 0, own = 0;
    const char *node;
    json_t *share;
    json_object_foreach (shares, node, share) {
        if (peer_named(node) == self) {
            before = total;
            own = json_integer_value(share);
        }
        total += json_integer_value(share);
    }
    uint64_t rest = whole - sure_min(whole, least * json_object_size(shares));
    return own ? sure_min(whole, least) + rest * (before + own) / total - rest * before / total : 0;
}

static void tell_gateway(struct gateway_order *order, const struct service *service,
                         const struct function *function, uint64_t version)
{
    if (!service || service->function != function)
        return;
    order->place.service = service->number;
    order->place.version = version;
    gateway_order(order);
}

bool cluster_place(const struct function *function, struct app_scale *bounds)
{
    json_t *shares = steering_shares(function), *share;
    bool is_remote = !json_object_get(shares, self->name);
    struct gateway_order order = {.kind = GATEWAY_PLACE, .domain = function->domain->number};
    const char *node;
    json_object_foreach (shares, node, share)
        if (is_remote)
            order.place.peers[order.place.peer_count++] = peer_known(node)->number;
    tell_gateway(&order, function->service, function, 0);
    tell_gateway(&order, function->own_service, function,
                 ((const struct release *)function->owner)->edition);

    if (is_remote) {
        *bounds = (struct app_scale){.max = sure_min(bounds->max, 1), .idle = STRAY_IDLE};
    } else {
        bounds->max = own_part(shares, bounds->max, 1);
        bounds->min =
            planned(function)
                ? sure_min(own_part(shares, bounds->min, bounds->min >= json_object_size(shares)),
                           bounds->max)
                : 0;
    }
    json_decref(shares);
    return is_remote;
}

void steering_update(void)
{
    const struct site *site;
    const struct release *release;
    TAILQ_FOREACH (site, &agent.sites, entry)
        LIST_FOREACH (release, &site->releases, entry)
            EACH_FUNCTION (function, release)
                if (function->is_open)
                    switch_place(function);
}

struct wait {
    const struct site *site;
    struct waiter waiter;
    uint64_t until;
};

static void look_for_plan(int events, void *context)
{
    (void)events;
    struct wait *wait = context;
    const struct release *live = wait->site->live;
    bool is_planned = true;
    for (size_t i = 0; cluster_is_on() && live && i < live->function_count; i++)
        is_planned &= live->functions[i].program.spec->kind != SERVICE_INSTANCE ||
                      planned(&live->functions[i]);
    if (!is_planned && node_clock() < wait->until) {
        ev_once(EV_DEFAULT, -1, 0, PLAN_LOOK_SECONDS, look_for_plan, wait);
        return;
    }
    wait->waiter.done(wait->waiter.context, true);
    free(wait);
}

void cluster_await_plan(struct site *site, struct waiter waiter)
{
    struct wait *wait = host_calloc(1, sizeof *wait);
    *wait = (struct wait){site, waiter, node_clock() + PLAN_PATIENCE};
    look_for_plan(0, wait);
}
