/*
 * The moment of a deploy. Every way into the old version is closed before any link to the new one
 * is made, and the old version's own links stay, so a request meets one version all the way.
 */
#include "node/agent.h"

#include "node/cluster/cluster.h"

#include <string.h>

static bool is_of_app(const char *full_name, const char *app)
{
    size_t length = strlen(app);
    return !strncmp(full_name, app, length) && full_name[length] == '/';
}

static void find_outsiders(struct release *release)
{
    const struct app *app = &release->app;
    for (size_t target = app->function_count; target < app_target_count(app); target++) {
        const char *name = app_target_name(app, target);
        const struct site *site;
        TAILQ_FOREACH (site, &agent.sites, entry)
            if (is_of_app(name, site->name))
                release->targets[target] = release_find(site->live, strchr(name, '/') + 1);
    }
}

/* The gateway keeps to policy even where a guest would not. */
static void redirect_link(struct cell *link, const struct function *callee, int refusal)
{
    struct member *peer = link->ends[LINK_CALLEE];
    bool is_bridged = peer && !instance_of(peer);
    if (is_bridged && refusal) {
        struct sure_control order = {
            .cell = domain_cell_index(link), .target = SURE_INBOUND, .error = refusal};
        peer->tell(peer, SURE_CONTROL_REFUSED, &order);
        link->refusal = refusal;
    }
    if (!is_bridged || refusal || link->service != callee->service->number)
        domain_drain(link);
}

static void redirect(struct release *caller, uint32_t target, struct function *callee)
{
    caller->targets[target] = callee;
    EACH_FUNCTION (function, caller) {
        int refusal = policy_for(function, target).refusal;
        struct instance *instance;
        TAILQ_FOREACH (instance, &function->instances, sibling) {
            struct cell *link;
            DOMAIN_EACH_LINK (link, &instance->member, LINK_CALLER)
                if (link->target == target)
                    redirect_link(link, callee, refusal);
            news_tell(instance, target);
        }
    }
}

static void redirect_other_apps(const struct site *site)
{
    const struct site *other;
    struct release *caller;
    TAILQ_FOREACH (other, &agent.sites, entry) {
        LIST_FOREACH (caller, &other->releases, entry) {
            const struct app *app = &caller->app;
            for (size_t i = 0; i < app->outsider_count; i++)
                if (is_of_app(app->outsiders[i], site->name))
                    redirect(caller, app->function_count + i,
                             release_find(site->live, strchr(app->outsiders[i], '/') + 1));
        }
    }
}

static void redirect_gateway(struct function *function)
{
    const struct member *gateway = &function->domain->gateway;
    struct instance *instance;
    struct cell *link;
    TAILQ_FOREACH (instance, &function->instances, sibling)
        DOMAIN_EACH_LINK (link, &instance->member, LINK_CALLEE)
            if (link->ends[LINK_CALLER] == gateway &&
                service_find(link->target)->function != function)
                domain_drain(link);
}

/* It may be waiting for the old version's answer, or remember a refusal. */
static void reset_gateway(const struct release *release)
{
    struct member *gateway = &release->domain->gateway;
    EACH_FUNCTION (function, release)
        if (gateway->domain && function->service)
            linking_reset(gateway, function->service->number);
}

void switch_place(struct function *function)
{
    const struct release *release = function->owner;
    struct app_scale bounds = release_bounds(function);
    bool was_remote = function->is_remote;
    if (cluster_is_on())
        function->is_remote = cluster_place(function, &bounds);
    if (function->is_remote != was_remote)
        linking_move(function);
    if (release != release->site->live)
        bounds.min = 0;
    if (!release_is_retired(release))
        scaler_set_bounds(function, bounds);
    events_schedule(function);
}

static void open_release(struct release *release)
{
    find_outsiders(release);
    EACH_FUNCTION (function, release) {
        bool has_instances = function->program.spec->kind == SERVICE_INSTANCE;
        if (!has_instances || release == release->site->live)
            service_bind(release->site, function);
        if (has_instances && cluster_is_on() && !function->own_service)
            service_bind_own(release->site, function);
        function->is_open = true;
        switch_place(function);
    }
}

void switch_open_early(struct release *release)
{
    if (cluster_is_on())
        open_release(release);
}

void switch_site(struct site *site, struct release *release)
{
    struct release *old = site->live, *each;
    site->live = release;
    if (release) {
        release->domain->cap = placement_cap(&release->placement);
        open_release(release);
    }
    gateway_introduce_routes(site);
    gateway_introduce_default();

    LIST_FOREACH (each, &site->releases, entry)
        EACH_FUNCTION (function, each)
            redirect_gateway(function);
    redirect_other_apps(site);
    if (release || old)
        reset_gateway(release ? release : old);
    if (old)
        release_retire(old);
}
