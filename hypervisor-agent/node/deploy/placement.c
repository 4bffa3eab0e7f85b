/* Which domain an app goes into, and whether it can have that and its hosts. */
#include "node/agent.h"

#include "app/text.h"
#include "host/host.h"

#include <stdlib.h>
#include <string.h>

static const char *domain_name(const struct release *release)
{
    return release->placement.domain ? release->placement.domain : release->app.name;
}

struct allotment placement_cap(const struct placement *placement)
{
    const struct placement *node = &agent.loader.options->limits;
    uint64_t instances = placement->max_instances ? placement->max_instances : node->max_instances;
    uint64_t memory = placement->max_memory ? placement->max_memory : node->max_memory;
    return (struct allotment){instances ? instances : UINT64_MAX, memory ? memory : UINT64_MAX};
}

/* A pool that has been open to its functions is never guarded again, nor the other way round. */
static struct domain *find_domain(const char *name, bool trusted)
{
    EACH_DOMAIN (domain)
        if (domain->trusted == trusted && !strcmp(domain->name, name))
            return domain;
    return NULL;
}

static struct domain *open_domain(const char *name, bool trusted)
{
    const struct domain *namesake = find_domain(name, !trusted);
    struct domain *domain = host_calloc(1, sizeof *domain);
    int error = domain_open(domain, name, agent.domain_count);
    if (error) {
        text_complain("cannot make the pool of domain %s: %s", name, strerror(-error));
        free(domain);
        return NULL;
    }
    domain->trusted = trusted;
    domain->cpu_group = namesake ? namesake->cpu_group : cpu_share_add_domain(name);
    agent.domains = host_grow(agent.domains, agent.domain_count, sizeof(struct domain *));
    agent.domains[agent.domain_count++] = domain;
    gateway_introduce_domain(domain);
    return domain;
}

struct domain *placement_enter(const struct release *release)
{
    const char *name = domain_name(release);
    bool trusted = release->placement.trusted;
    struct domain *domain = find_domain(name, trusted) ?: open_domain(name, trusted);
    if (domain)
        domain->releases++;
    return domain;
}

void placement_leave(const struct release *release)
{
    struct domain *domain = release->domain;
    const struct release *sibling = LIST_FIRST(&release->site->releases);
    while (sibling && sibling->domain != domain)
        sibling = LIST_NEXT(sibling, entry);
    if (!sibling)
        service_end_all(release->site, domain);
    if (--domain->releases)
        return;
    gateway_end_domain(domain);
    if (!find_domain(domain->name, !domain->trusted))
        cpu_share_remove_domain(domain->name, domain->cpu_group);
    agent.domains[domain->number] = NULL;
    domain_close(domain);
    free(domain);
}

static const char *common_host(const struct app *one, const struct app *other)
{
    for (size_t i = 0; i < one->host_count; i++)
        for (size_t n = 0; n < other->host_count; n++)
            if (!strcmp(one->hosts[i], other->hosts[n]))
                return one->hosts[i];
    return NULL;
}

static const char *common_route(const struct app *one, const struct app *other)
{
    for (const struct app_function *f = one->functions; f < one->functions + one->function_count;
         f++)
        for (size_t n = 0; f->route && n < other->function_count; n++)
            if (other->functions[n].route && !strcmp(f->route, other->functions[n].route))
                return f->route;
    return NULL;
}

static bool check_beside(const struct release *release, const struct release *other)
{
    const char *domain = domain_name(release), *app = release->app.name, *rival = other->app.name;
    const char *host = common_host(&release->app, &other->app);
    if (strcmp(domain, domain_name(other)) != 0)
        return !host ||
               text_complain("%s cannot have the host %s, which belongs to %s in domain %s; "
                             "choose another, or put both in one --domain",
                             app, host, rival, domain_name(other));

    /* An app's name is the manifest's choice, so it must not be a way into a domain. */
    const struct release *live = release->site->live;
    if (!release->placement.domain && other->placement.domain &&
        !(live && !strcmp(domain_name(live), domain)) && release->is_new)
        return text_complain(
            "the domain %s holds %s; join it with --domain %s, or rename this app with --app",
            domain, rival, domain);
    if (release->placement.trusted != other->placement.trusted)
        return text_complain("the domain %s holds %s, which is %s--trusted; deploy %s the same "
                             "way, or into another --domain",
                             domain, rival, other->placement.trusted ? "" : "not ", app);
    const char *route = host ? common_route(&release->app, &other->app) : NULL;
    return !route ||
           text_complain("%s cannot have the route %s of %s, which is taken by %s; choose another",
                         app, route, host, rival);
}

static void add_minimum(struct allotment *sum, const struct app *app)
{
    for (const struct app_function *f = app->functions; f < app->functions + app->function_count;
         f++) {
        sum->instances += f->scale.min;
        sum->memory += f->scale.min * f->memory;
    }
}

static bool check_cap(const struct release *release, struct allotment least)
{
    const struct app *app = &release->app;
    struct allotment cap = placement_cap(&release->placement);
    if (least.instances > cap.instances || least.memory > cap.memory)
        return text_complain(
            "the `min` instances of domain %s would be over its %s; lower them, or raise that",
            domain_name(release), least.memory > cap.memory ? "--max-memory" : "--max-instances");
    for (const struct app_function *f = app->functions; f < app->functions + app->function_count;
         f++)
        if (f->kind == SERVICE_INSTANCE && f->memory > cap.memory)
            return text_complain("the `memory` of %s/%s is over its domain's --max-memory; lower "
                                 "the one or raise the other",
                                 app->name, f->name);
    return true;
}

bool placement_check(const struct release *release)
{
    struct allotment least = {0, 0};
    add_minimum(&least, &release->app);
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        if (site == release->site)
            continue;
        /* One that is on trial may be going live on other nodes. */
        if (site->coming && !check_beside(release, site->coming))
            return false;
        if (!site->live)
            continue;
        if (!check_beside(release, site->live))
            return false;
        if (!strcmp(domain_name(release), domain_name(site->live)))
            add_minimum(&least, &site->live->app);
    }
    return check_cap(release, least);
}
