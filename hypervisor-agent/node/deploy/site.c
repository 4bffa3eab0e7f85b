/* Makes each app as its dossier says, wherever that has come from: a command, the ledger or etcd.
 */
#include "node/agent.h"

#include "app/name.h"
#include "app/text.h"
#include "host/host.h"
#include "node/cluster/cluster.h"
#include "state/dossier.h"
#include "state/ledger.h"
#include "state/objects.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REMOVAL_GRACE (10 * SURE_SECOND)
#define COLLECT_SECONDS 0.1

static ev_timer collector;

struct site *site_find(const char *name)
{
    struct site *site = TAILQ_FIRST(&agent.sites);
    while (site && strcmp(site->name, name) != 0)
        site = TAILQ_NEXT(site, entry);
    return site;
}

struct site *site_named(const char *name)
{
    struct site *site = site_find(name);
    if (site || !name_check(&name_of_app, "app", name))
        return site;
    site = host_calloc(1, sizeof *site);
    site->name = host_format("%s", name);
    site->dossier = json_object();
    TAILQ_INSERT_TAIL(&agent.sites, site, entry);
    return site;
}

int64_t site_next_rank(void)
{
    uint64_t highest = 0;
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry)
        highest =
            sure_max(highest, sure_max(site->rank, dossier_number(site->dossier, DOSSIER_RANK)));
    return (int64_t)highest + 1;
}

static void on_collect(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    json_t *wanted = json_object();
    const struct site *site;
    const struct release *release;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        dossier_add_images(site->dossier, wanted);
        dossier_add_images(site->proposal, wanted);
        LIST_FOREACH (release, &site->releases, entry)
            EACH_FUNCTION (function, release)
                if (function->program.spec->image)
                    json_object_set_new(wanted, basename(function->program.spec->image),
                                        json_true());
    }
    objects_collect(agent.loader.options->state_path, wanted);
    json_decref(wanted);
}

void site_collect_soon(void)
{
    if (ev_is_active(&collector))
        return;
    ev_timer_init(&collector, on_collect, COLLECT_SECONDS, 0);
    ev_timer_start(EV_DEFAULT, &collector);
}

static void settle(struct site *site, bool ok)
{
    struct waiter *followers = site->followers;
    size_t count = site->follower_count;
    site->followers = NULL;
    site->follower_count = 0;
    site->is_behind = !ok;
    for (size_t i = 0; i < count; i++)
        followers[i].done(followers[i].context, ok);
    free(followers);
}

static bool purge(struct site *site)
{
    service_end_store(site);
    log_file_purge(site->name);
    /* The log first: without its file it would keep the next app of this name from starting. */
    static const char *const suffixes[] = {"-wal", "-shm", ""};
    char *store = release_store_path(site->name);
    bool ok = true;
    for (size_t i = 0; ok && i < sizeof suffixes / sizeof *suffixes; i++) {
        char *path = host_format("%s%s", store, suffixes[i]);
        ok = !unlink(path) || errno == ENOENT ||
             text_complain("cannot remove %s: %s", path, strerror(errno));
        free(path);
    }
    free(store);
    char *retained = host_format(MQTT_RETAINED_FOLDER "/%s", site->name);
    unlinkat(agent.loader.options->state, retained, 0);
    free(retained);
    return ok && !json_object_del(site->dossier, DOSSIER_OWES_PURGE) &&
           ledger_write(site->name, site->dossier);
}

/* Returns whether they have all gone. */
static bool remove_releases(struct site *site)
{
    bool have_gone = true;
    struct release *release;
    LIST_FOREACH (release, &site->releases, entry) {
        if (release != site->coming && release->kill_at == SURE_NEVER)
            release_remove(release, REMOVAL_GRACE);
        have_gone &= release == site->coming;
    }
    if (site->live)
        switch_site(site, NULL);
    return have_gone;
}

bool site_is_warming(void)
{
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        if (site->is_fetching)
            return true;
        for (size_t i = 0; site->live && i < site->live->function_count; i++)
            if (site->live->functions[i].trial != TRIAL_NONE)
                return true;
    }
    return false;
}

/* There is no going back, so only a snapshot is worth a trial. */
static struct release *load_untried(struct site *site, const json_t *origins)
{
    struct release *release = release_load(site, site->dossier, origins);
    for (size_t i = 0; release && i < release->function_count; i++) {
        struct function *function = &release->functions[i];
        if (function->program.backend && function->program.backend->freeze)
            trial_request(function);
    }
    return release;
}

static void on_fetched(void *context, bool ok)
{
    struct site *site = context;
    site->is_fetching = false;
    site->has_fetched = true;
    site_reconcile(site);
    site->has_fetched = false;
    site->is_behind |= !ok;
}

static void go_live(struct site *site, const json_t *origins)
{
    struct release *release = proposal_take(site, dossier_edition(site->dossier));
    if (!release && !site->has_fetched && cluster_lacks_images(site->dossier)) {
        if (site->is_fetching)
            return;
        site->is_fetching = true;
        cluster_fetch_images(site->dossier, (struct waiter){on_fetched, site, NULL});
        return;
    }
    if (release || (release = load_untried(site, origins))) {
        switch_site(site, release);
        cluster_plan_soon();
    } else if (!origins) {
        text_complain("version %ld of %s is not being served here; see above",
                      dossier_version(site->dossier), site->name);
    }
    settle(site, release);
}

static void reconcile(struct site *site, const json_t *origins)
{
    uint64_t edition = site->is_wanted ? dossier_edition(site->dossier) : 0;
    bool owes_purge = json_object_get(site->dossier, DOSSIER_OWES_PURGE);
    if ((!edition || owes_purge) && !remove_releases(site))
        return;
    if (owes_purge && !purge(site)) {
        settle(site, false);
    } else if (edition && (!site->live || site->live->edition != edition)) {
        go_live(site, origins);
    } else {
        for (size_t i = 0; site->live && i < site->live->function_count; i++)
            switch_place(&site->live->functions[i]);
        settle(site, true);
    }
}

void site_reconcile(struct site *site)
{
    reconcile(site, NULL);
}

bool site_adopt(struct site *site, json_t *dossier, const json_t *origins,
                const struct waiter *waiter)
{
    bool is_known = json_object_size(site->dossier) || !cluster_is_on();
    if (json_object_get(site->dossier, DOSSIER_OWES_PURGE) ||
        (is_known &&
         dossier_number(dossier, DOSSIER_PURGES) > dossier_number(site->dossier, DOSSIER_PURGES)))
        json_object_set_new(dossier, DOSSIER_OWES_PURGE, json_true());
    /* In a cluster the ledger is only a copy. */
    if (!ledger_write(site->name, dossier) && !cluster_is_on()) {
        json_decref(dossier);
        return false;
    }
    json_decref(site->dossier);
    site->dossier = dossier;
    if (!site->live || cluster_is_on())
        site->rank = cluster_is_on() ? dossier_number(dossier, DOSSIER_RANK) : site_next_rank();
    if (waiter) {
        site->followers = host_grow(site->followers, site->follower_count, sizeof *waiter);
        site->followers[site->follower_count++] = *waiter;
    }
    site_collect_soon();
    reconcile(site, origins);
    return true;
}

bool site_read_all(void)
{
    json_t *dossiers = ledger_read(), *dossier;
    const char *name;
    json_object_foreach (dossiers, name, dossier) {
        struct site *site = site_named(name);
        if (!site)
            continue;
        json_object_update(site->dossier, dossier);
        site->rank = dossier_number(dossier, DOSSIER_RANK);
    }
    json_decref(dossiers);
    site_collect_soon();
    return dossiers;
}
