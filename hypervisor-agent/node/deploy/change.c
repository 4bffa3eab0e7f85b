/*
 * A command that changes an app: try the new dossier on every node, commit it in one write, and
 * have every node adopt it. A node that dies on the way comes back with the old dossier or the new.
 */
#include "node/agent.h"

#include "app/text.h"
#include "host/host.h"
#include "node/cluster/cluster.h"
#include "state/dossier.h"
#include "state/objects.h"

#include <stdlib.h>

struct change {
    struct site *site;
    json_t *dossier;
    struct client *client;
    int64_t replaced; /* the version that was live */
    bool switches, has_failed;
    void (*next)(struct change *);
};

json_t *change_begin(struct site *site)
{
    if (site && site->is_changing)
        text_complain("%s is being %s; try again when that is done", site->name,
                      site->proposal ? "deployed" : "changed");
    return site && !site->is_changing ? dossier_copy(site->dossier) : NULL;
}

/* Under --watch, most images are those of the version `before`. */
static char *store_image(const char *file, const json_t *before, size_t index, bool lasting)
{
    const char *state = agent.loader.options->state_path;
    const json_t *old = json_array_get(json_object_get(before, RECORD_FUNCTIONS), index);
    const char *hash = json_string_value(json_object_get(old, RECORD_IMAGE));
    return !lasting && hash && objects_match(state, hash, file) ? host_format("%s", hash)
                                                                : objects_add(state, file, lasting);
}

/* Replaces each image's path with its hash. */
static bool store_images(json_t *record, const json_t *before, bool lasting)
{
    json_t *functions = json_object_get(record, RECORD_FUNCTIONS), *hashes = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(functions); i++) {
        json_t *function = json_array_get(functions, i);
        const char *path = json_string_value(json_object_get(function, RECORD_IMAGE));
        if (path && !json_object_get(hashes, path)) {
            char *file = record_unescape(path);
            char *hash = store_image(file, before, i, lasting);
            ok = hash && !json_object_set_new(hashes, path, json_string(hash));
            free(hash);
            free(file);
        }
        if (path && ok)
            json_object_set(function, RECORD_IMAGE, json_object_get(hashes, path));
    }
    json_decref(hashes);
    return ok;
}

bool change_add_version(json_t *dossier, const json_t *given, bool passing)
{
    json_t *record = json_deep_copy(given);
    site_collect_soon();
    if (!store_images(record, dossier_record(dossier), !passing)) {
        json_decref(record);
        return false;
    }
    dossier_push(dossier, record, passing);
    if (!passing && !dossier_number(dossier, DOSSIER_RANK))
        json_object_set_new(dossier, DOSSIER_RANK, json_integer(site_next_rank()));
    return true;
}

static void on_step(void *context, bool ok)
{
    struct change *change = context;
    change->has_failed |= !ok;
    change->next(change);
}

static struct waiter expect(struct change *change, void (*next)(struct change *))
{
    change->next = next;
    return (struct waiter){on_step, change, change->client};
}

static void name_missing_callees(const struct release *release)
{
    const struct app *app = &release->app;
    for (size_t target = app->function_count; target < app_target_count(app); target++)
        if (!release->targets[target])
            text_complain("%s calls %s, which is not on this node", app->name,
                          app_target_name(app, target));
}

void change_name_missing_callees(void)
{
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry)
        if (site->live)
            name_missing_callees(site->live);
}

static void finish(struct change *change)
{
    struct site *site = change->site;
    json_int_t version = site->live ? site->live->version : 0;
    bool has_switched = change->switches && !change->has_failed && site->live;
    site->is_changing = false;
    control_resume(change->client);
    if (has_switched)
        name_missing_callees(site->live);
    else if (change->switches && version && version == change->replaced)
        text_complain("version %lld of %s goes on serving", version, site->name);
    json_t *replaced = change->replaced ? json_integer(change->replaced) : NULL;
    json_t *result = json_pack("{ss sb sI so*}", "app", site->name, "switched", has_switched,
                               "version", version, "replaced", replaced);
    control_answer(change->client, change->has_failed ? NULL : json_incref(result));
    if (has_switched)
        text_complain("version %lld of %s is serving", version, site->name);
    json_decref(result);
    json_decref(change->dossier);
    free(change);
}

static void give_up(struct change *change)
{
    change->has_failed = true;
    if (change->switches) {
        if (change->site->proposal == change->dossier)
            proposal_drop(change->site);
        cluster_abandon(change->site, change->dossier);
    }
    finish(change);
}

static void await_plan(struct change *change)
{
    cluster_await_plan(change->site, expect(change, finish));
}

static void adopt(struct change *change)
{
    if (change->has_failed) {
        give_up(change);
        return;
    }
    struct site *site = change->site;
    struct waiter waiter = expect(change, await_plan);
    site->is_wanted |= change->switches;
    if (cluster_is_on()) {
        cluster_adopt_everywhere(site, change->dossier, waiter);
        return;
    }
    control_resume(change->client);
    if (!site_adopt(site, dossier_copy(change->dossier), NULL, &waiter))
        give_up(change);
    control_resume(NULL);
}

static void commit(struct change *change)
{
    if (change->has_failed || !cluster_is_on())
        adopt(change);
    else
        cluster_commit(change->site, change->dossier, expect(change, adopt));
}

/* Only once it works here, since most that fail would fail everywhere. */
static void try_elsewhere(struct change *change)
{
    if (change->has_failed || !cluster_is_on())
        commit(change);
    else
        cluster_propose(change->site, change->dossier, expect(change, commit));
}

void change_make(struct site *site, json_t *dossier, const json_t *origins, struct client *client)
{
    struct change *change = host_calloc(1, sizeof *change);
    uint64_t edition = dossier_edition(dossier);
    bool is_new_version = dossier_version(dossier) != dossier_version(site->dossier);
    *change = (struct change){
        .site = site,
        .dossier = dossier,
        .client = client,
        .replaced = site->live ? site->live->version : 0,
        .switches = edition && edition != dossier_edition(site->dossier) &&
                    (site->is_wanted || is_new_version),
    };
    site->is_changing = true;
    cluster_choose_home(dossier);
    if (change->switches)
        proposal_try(site, dossier, origins, expect(change, try_elsewhere));
    else
        commit(change);
}
