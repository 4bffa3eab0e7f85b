/*
 * A deploy: store the images, load them, have every function initialise, write the ledger, switch.
 * The ledger changes in one transaction, so a node that dies comes back with one version whole.
 */
#include "node/agent.h"

#include "app/name.h"
#include "app/text.h"
#include "host/host.h"
#include "state/ledger.h"
#include "state/objects.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define REMOVAL_GRACE (10 * SURE_SECOND)
#define COLLECT_SECONDS 0.1

static size_t warming;
static ev_timer collector;

static void on_collect(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    json_t *stored = ledger_images(), *wanted = json_object();
    for (size_t i = 0; i < json_array_size(stored); i++)
        json_object_set_new(wanted, json_string_value(json_array_get(stored, i)), json_true());
    const struct site *site;
    const struct release *release;
    TAILQ_FOREACH (site, &agent.sites, entry)
        LIST_FOREACH (release, &site->releases, entry)
            EACH_FUNCTION (function, release)
                if (function->program.spec->image)
                    json_object_set_new(wanted, basename(function->program.spec->image),
                                        json_true());
    if (stored)
        objects_collect(agent.loader.options->state_path, wanted);
    json_decref(wanted);
    json_decref(stored);
}

static void collect_soon(void)
{
    if (ev_is_active(&collector))
        return;
    ev_timer_init(&collector, on_collect, COLLECT_SECONDS, 0);
    ev_timer_start(EV_DEFAULT, &collector);
}

/* One that is not busy with another command. */
static struct site *site_for(const char *name)
{
    if (!name_check(&name_of_app, "app", name ? name : ""))
        return NULL;
    struct site *site = site_find(name);
    if (site && site->client) {
        text_complain("%s is being %s; try again when that is done", name,
                      site->coming ? "deployed" : "removed");
        return NULL;
    }
    if (!site) {
        site = host_calloc(1, sizeof *site);
        site->name = host_format("%s", name);
        TAILQ_INSERT_TAIL(&agent.sites, site, entry);
    }
    collect_soon();
    return site;
}

static bool write_ledger(struct release *release, enum deploy_kind kind)
{
    const char *app = release->app.name;
    if (kind == DEPLOY_LASTING || kind == DEPLOY_PASSING)
        release->version = ledger_add(app, release->record, kind == DEPLOY_LASTING);
    return kind == DEPLOY_BACK ? ledger_drop_newest(app) : release->version;
}

void deploy_name_missing_callees(const struct release *release)
{
    const struct app *app = &release->app;
    for (size_t target = app->function_count; target < app_target_count(app); target++)
        if (!release->targets[target])
            text_complain("%s calls %s, which is not on this node", app->name,
                          app_target_name(app, target));
}

static void conclude(struct site *site, bool has_initialised)
{
    struct release *release = site->coming;
    struct client *client = site->client;
    site->coming = NULL;
    site->client = NULL;
    control_resume(client);
    /* Another app may have taken its place meanwhile. */
    if (!has_initialised || !placement_check(release) || !write_ledger(release, site->kind)) {
        if (site->live)
            text_complain("version %ld of %s goes on serving", site->live->version, site->name);
        release_remove(release, 0);
        control_answer(client, NULL);
        return;
    }
    json_t *replaced = site->live ? json_integer(site->live->version) : json_null();
    switch_site(site, release);
    deploy_name_missing_callees(release);
    control_answer(client, json_pack("{ss sI so}", "app", site->name, "version",
                                     (json_int_t)release->version, "replaced", replaced));
    text_complain("version %ld of %s is serving", release->version, site->name);
}

static void on_tried(struct function *function, bool has_initialised)
{
    struct release *release = function->owner;
    struct site *site = release->site;
    if (!has_initialised) {
        control_resume(site->client);
        text_complain("%s did not initialise; 'sure logs %s' says why", function->log.name,
                      site->name);
    }
    if (!has_initialised || !--release->trials_left)
        conclude(site, has_initialised);
}

static void on_warmed(struct function *function, bool has_initialised)
{
    (void)function, (void)has_initialised;
    warming--;
}

bool deploy_is_warming(void)
{
    return warming;
}

/* As the node starts, there is nothing to keep serving: only a snapshot is worth a trial. */
static bool go_live_at_once(struct release *release, enum deploy_kind kind)
{
    if (!write_ledger(release, kind)) {
        release_remove(release, 0);
        return false;
    }
    EACH_FUNCTION (function, release) {
        if (!function->program.backend || !function->program.backend->freeze)
            continue;
        warming++;
        function->tried = on_warmed;
        trial_request(function);
    }
    switch_site(release->site, release);
    return true;
}

static bool begin(struct release *release, enum deploy_kind kind, struct client *client)
{
    if (!release || !client)
        return release && go_live_at_once(release, kind);
    struct site *site = release->site;
    site->coming = release;
    site->kind = kind;
    site->client = client;
    EACH_FUNCTION (function, release) {
        if (function->program.spec->kind != SERVICE_INSTANCE)
            continue;
        const struct function *old = release_find(site->live, function->program.spec->name);
        function->keeps_trial = old && !TAILQ_EMPTY(&old->instances);
        function->tried = on_tried;
        release->trials_left++;
        trial_request(function);
    }
    if (!release->trials_left)
        conclude(site, true);
    return true;
}

/* Replaces each image's path with its hash. */
static bool store_images(json_t *record, bool lasting)
{
    json_t *functions = json_object_get(record, RECORD_FUNCTIONS), *hashes = json_object();
    bool ok = true;
    for (size_t i = 0; ok && i < json_array_size(functions); i++) {
        json_t *function = json_array_get(functions, i);
        const char *path = json_string_value(json_object_get(function, RECORD_IMAGE));
        if (path && !json_object_get(hashes, path)) {
            char *file = record_decode_path(path);
            char *hash = objects_add(agent.loader.options->state_path, file, lasting);
            free(file);
            ok = hash && !json_object_set_new_nocheck(hashes, path, json_string(hash));
            free(hash);
        }
        if (path && ok)
            json_object_set(function, RECORD_IMAGE, json_object_get(hashes, path));
    }
    json_decref(hashes);
    return ok;
}

bool deploy_record(const json_t *given, enum deploy_kind kind, struct client *client)
{
    struct site *site = site_for(json_string_value(json_object_get(given, RECORD_APP)));
    json_t *record = json_deep_copy(given);
    if (site && store_images(record, kind == DEPLOY_LASTING))
        return begin(release_load(site, record, given, 0), kind, client);
    json_decref(record);
    return false;
}

static bool fail_unknown(const char *app)
{
    return text_complain("this node has no app %s; check the name, and --state", app);
}

bool deploy_stored(const char *app, enum deploy_kind kind, struct client *client)
{
    struct site *site = site_for(app);
    json_t *versions = site ? ledger_versions(app) : NULL;
    const json_t *row = json_array_get(versions, kind == DEPLOY_BACK);
    struct release *release = NULL;
    if (row)
        release = release_load(site, json_loads(json_string_value(json_array_get(row, 1)), 0, NULL),
                               NULL, json_integer_value(json_array_get(row, 0)));
    else if (json_array_size(versions))
        text_complain("%s has no earlier version", app);
    else if (versions)
        fail_unknown(app);
    json_decref(versions);
    return begin(release, kind, client);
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
    return ok;
}

void deploy_tidy(struct site *site)
{
    collect_soon();
    struct client *client = site->client;
    if (!client || !LIST_EMPTY(&site->releases))
        return;
    site->client = NULL;
    control_resume(client);
    control_answer(client, !site->is_purged || purge(site) ? json_true() : NULL);
}

bool deploy_remove(const char *app, bool with_data, struct client *client)
{
    struct site *site = site_for(app);
    json_t *versions = site ? ledger_versions(app) : NULL,
           *secrets = site ? ledger_secrets(app) : NULL;
    char *store = site ? release_store_path(app) : NULL;
    bool ok = versions && secrets;
    bool has_data =
        ok && (json_object_size(secrets) || !access(store, F_OK) || log_file_exists(app));
    ok = ok && (json_array_size(versions) || (with_data && has_data) || fail_unknown(app)) &&
         ledger_remove(app, with_data);
    free(store);
    json_decref(secrets);
    json_decref(versions);
    if (!ok)
        return false;

    site->client = client;
    site->is_purged = with_data;
    struct release *release;
    LIST_FOREACH (release, &site->releases, entry)
        release_remove(release, REMOVAL_GRACE);
    switch_site(site, NULL);
    deploy_tidy(site);
    return true;
}
