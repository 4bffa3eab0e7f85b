/* A version on trial. The one that is live knows nothing of it. */
#include "node/agent.h"

#include "app/text.h"
#include "host/host.h"
#include "node/cluster/cluster.h"
#include "state/dossier.h"

#include <stdlib.h>

static void tell_trier(struct site *site, bool ok)
{
    struct waiter trier = site->trier;
    site->trier = (struct waiter){0};
    if (trier.done)
        trier.done(trier.context, ok);
}

void proposal_drop(struct site *site)
{
    if (site->coming)
        release_remove(site->coming, 0);
    site->coming = NULL;
    json_decref(site->proposal);
    site->proposal = NULL;
    site_collect_soon();
    tell_trier(site, false);
}

struct release *proposal_take(struct site *site, uint64_t edition)
{
    struct release *release = site->coming;
    if (!release || release->edition != edition)
        return NULL;
    EACH_FUNCTION (function, release)
        function->tried = NULL;
    site->coming = NULL;
    tell_trier(site, true);
    proposal_drop(site);
    return release;
}

static void on_tried(struct function *function, bool has_initialised)
{
    struct release *release = function->owner;
    struct site *site = release->site;
    if (!has_initialised) {
        control_resume(site->trier.client);
        text_complain("%s did not initialise; 'sure logs %s' says why", function->log.name,
                      site->name);
        control_resume(NULL);
        proposal_drop(site);
    } else if (!--release->trials_left) {
        tell_trier(site, true);
    }
}

static void load(struct site *site, const json_t *origins)
{
    control_resume(site->trier.client);
    struct release *release = site->coming = release_load(site, site->proposal, origins);
    control_resume(NULL);
    if (!release) {
        proposal_drop(site);
        return;
    }
    EACH_FUNCTION (function, release) {
        if (function->program.spec->kind != SERVICE_INSTANCE || function->has_snapshot)
            continue;
        const struct function *old = release_find(site->live, function->program.spec->name);
        function->keeps_trial = old && !TAILQ_EMPTY(&old->instances);
        function->tried = on_tried;
        release->trials_left++;
        trial_request(function);
    }
    switch_open_early(release);
    if (!release->trials_left)
        tell_trier(site, true);
}

struct fetching {
    struct site *site;
    uint64_t edition;
};

/* If an image that it needs is still missing, the load says so. */
static void on_fetched(void *context, bool ok)
{
    (void)ok;
    struct fetching *fetching = context;
    struct site *site = fetching->site;
    if (dossier_edition(site->proposal) == fetching->edition && !site->coming)
        load(site, NULL);
    free(fetching);
}

void proposal_try(struct site *site, json_t *dossier, const json_t *origins, struct waiter waiter)
{
    proposal_drop(site);
    site->proposal = json_incref(dossier);
    site->trier = waiter;
    if (origins || !cluster_lacks_images(dossier)) {
        load(site, origins);
        return;
    }
    struct fetching *fetching = host_calloc(1, sizeof *fetching);
    *fetching = (struct fetching){site, dossier_edition(dossier)};
    cluster_fetch_images(dossier, (struct waiter){on_fetched, fetching, NULL});
}
