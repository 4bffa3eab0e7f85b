/*
 * The moment of a deploy. Every way into the old version is closed before any link to the new one
 * is made, and the old version's own links stay, so a request meets one version all the way.
 */
#include "node/agent.h"

#include <string.h>

struct site *site_find(const char *name)
{
    struct site *site = TAILQ_FIRST(&agent.sites);
    while (site && strcmp(site->name, name) != 0)
        site = TAILQ_NEXT(site, entry);
    return site;
}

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
    }
    if (!is_bridged || refusal || link->service != callee->service->number)
        domain_drain(link);
}

static void redirect(struct release *caller, uint32_t target, struct function *callee)
{
    caller->targets[target] = callee;
    EACH_FUNCTION (function, caller) {
        struct sure_control news = {.target = target, .policy = policy_for(function, target)};
        struct instance *instance;
        TAILQ_FOREACH (instance, &function->instances, sibling) {
            instance->member.tell(&instance->member, SURE_CONTROL_POLICY, &news);
            struct cell *link;
            DOMAIN_EACH_LINK (link, &instance->member, LINK_CALLER)
                if (link->target == target)
                    redirect_link(link, callee, news.policy.refusal);
            linking_reset(&instance->member, target);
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
    struct member *gateway = &function->domain->gateway;
    if (!function->service || function->service->function == function || !gateway->domain)
        return;
    struct instance *instance;
    struct cell *link;
    TAILQ_FOREACH (instance, &function->instances, sibling)
        DOMAIN_EACH_LINK (link, &instance->member, LINK_CALLEE)
            if (link->ends[LINK_CALLER] == gateway)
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

void switch_site(struct site *site, struct release *release)
{
    struct release *old = site->live, *each;
    if (release) {
        find_outsiders(release);
        release->domain->cap = placement_cap(&release->placement);
        EACH_FUNCTION (function, release)
            service_bind(site, function);
        release_apply_bounds(release);
    }
    if (release && !old) {
        TAILQ_REMOVE(&agent.sites, site, entry);
        TAILQ_INSERT_TAIL(&agent.sites, site, entry);
    }
    site->live = release;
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
