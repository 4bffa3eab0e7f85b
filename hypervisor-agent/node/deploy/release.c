/* A version of an app in memory, from its record to the end of its last instance. */
#include "node/agent.h"

#include "abi/topic.h"
#include "app/files.h"
#include "app/manifest.h"
#include "app/text.h"
#include "host/host.h"
#include "node/cluster/cluster.h"
#include "state/dossier.h"
#include "state/ledger.h"
#include "state/objects.h"

#include <stdlib.h>
#include <string.h>

#define REAP_SECONDS 0.01
#define SLOW_REAP_SECONDS 0.5
#define RETIRED_IDLE (20 * SURE_MS)
/* For a request that is still arriving for a function that has no successor, and for other nodes.
 */
#define LINGER (120 * SURE_SECOND)

char *release_store_path(const char *app)
{
    return host_format("%s/" LEDGER_STORE_FOLDER "/%s.db", agent.loader.options->state_path, app);
}

static bool prepare_store(struct release *release)
{
    release->store = (struct app_function){
        .name = STORE_TARGET,
        .timeout = SURE_MAX_TIMEOUT, /* a call has its caller's deadline */
        .max_body = STORE_MAX_CALL,
        .concurrency = 1,
        .kind = SERVICE_STORE,
        /* SQLite's limit on a path is below that of the gateway's order. */
        .address = release_store_path(release->app.name),
    };
    if (!release->has_store_here || service_has_store(release->site))
        return true;
    char *folder = host_format("%s/" LEDGER_STORE_FOLDER, agent.loader.options->state_path);
    int error = files_make_folder(folder, 0700);
    const char *fault =
        error ? strerror(-error) : format_prepare(&format_of_store, release->store.address);
    free(folder);
    return !fault || text_complain("cannot use %s as the store of %s: %s", release->store.address,
                                   release->app.name, fault);
}

static bool add_secrets(const struct app *app, struct app_function *spec, const json_t *secrets)
{
    char **env = host_calloc(spec->env_count + spec->secret_count, sizeof *env);
    memcpy(env, spec->env, spec->env_count * sizeof *env);
    free(spec->env);
    spec->env = env;
    for (size_t i = 0; i < spec->secret_count; i++) {
        const char *name = spec->secrets[i];
        char *value = record_unescape(json_string_value(json_object_get(secrets, name)));
        if (!value)
            return text_complain("%s/%s needs the secret %s; give it with 'sure secret set %s %s'",
                                 app->name, spec->name, name, app->name, name);
        env[spec->env_count++] = host_format("%s=%s", name, value);
        free(value);
    }
    size_t size = 0;
    for (size_t i = 0; i < spec->env_count; i++)
        size += strlen(env[i]) + 1 + sizeof *env;
    return size <= SURE_MAX_ENV ||
           text_complain("the `env` and secrets of %s/%s are too large; keep them to %luKiB",
                         app->name, spec->name, SURE_MAX_ENV / SURE_KIB);
}

static bool add_all_secrets(struct app *app, const json_t *dossier)
{
    bool ok = true;
    for (size_t i = 0; ok && i < app->function_count; i++)
        ok = add_secrets(app, &app->functions[i], json_object_get(dossier, DOSSIER_SECRETS));
    return ok;
}

static struct function *add_function(struct release *release, size_t target,
                                     const struct app_function *spec)
{
    struct function *function = release->targets[target] =
        &release->functions[release->function_count++];
    *function = (struct function){
        .program = {.app = &release->app, .spec = spec},
        .targets = release->targets,
        .domain = release->domain,
        .owner = release,
    };
    function_open(function);
    return function;
}

#define MAX_LOADED_GIB 2

static void replace(char **text, char *with)
{
    free(*text);
    *text = with;
}

static bool load_image(struct function *function, struct app_function *spec, const char *given)
{
    const char *state = agent.loader.options->state_path;
    if (!given && !objects_check(state, spec->image))
        return false;
    replace(&spec->image, objects_path(state, spec->image));
    replace(&spec->sanitized, record_unescape(spec->sanitized));
    const struct release *release = function->owner;
    if (given && release->is_passing &&
        inherit_snapshot(function, release_find(release->site->live, spec->name)))
        return true;
    char *origin = record_unescape(given);
    bool ok = loader_load(&agent.loader, function, origin ? origin : spec->image);
    free(origin);
    return ok;
}

static bool load_functions(struct release *release, const json_t *origins)
{
    struct app *app = &release->app;
    release->functions = host_calloc(app_target_count(app), sizeof *release->functions);
    release->targets = host_calloc(app_target_count(app), sizeof(struct function *));
    uint64_t loaded = 0;
    for (size_t i = 0; i < app->function_count; i++) {
        struct app_function *spec = &app->functions[i];
        const json_t *given = json_array_get(json_object_get(origins, RECORD_FUNCTIONS), i);
        struct function *function = add_function(release, i, spec);
        if (spec->image &&
            !load_image(function, spec, json_string_value(json_object_get(given, RECORD_IMAGE))))
            return false;
        if ((loaded += function->program.loaded_size) > MAX_LOADED_GIB * SURE_GIB)
            return text_complain("the images of %s take over %d GiB once loaded, counting each "
                                 "function's; make them smaller, or split the app",
                                 app->name, MAX_LOADED_GIB);
    }
    for (size_t i = app->function_count; i < app_target_count(app); i++) {
        if (!strcmp(app_target_name(app, i), TOPIC_EXPORT_TARGET))
            add_function(release, i, &release->export);
        if (!app_target_is_store(app, i) || release->store.address)
            continue;
        if (!prepare_store(release))
            return false;
        add_function(release, i, &release->store);
    }
    return true;
}

static void destroy(struct release *release)
{
    EACH_FUNCTION (function, release)
        function_close(function);
    ev_timer_stop(EV_DEFAULT, &release->reaper);
    LIST_REMOVE(release, entry);
    if (release->domain)
        placement_leave(release);
    manifest_free(&release->app);
    free(release->placement.domain);
    free(release->store.address);
    free(release->export_secret);
    free(release->functions);
    free(release->targets);
    free(release);
}

static void on_reap(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct release *release = timer->data;
    uint64_t now = node_clock();
    bool is_done = now >= release->linger_until;
    EACH_FUNCTION (function, release) {
        struct instance *instance;
        TAILQ_FOREACH (instance, &function->instances, sibling)
            if (now >= release->kill_at)
                instance_dismiss(instance);
        is_done &= TAILQ_EMPTY(&function->instances);
    }
    if (is_done) {
        struct site *site = release->site;
        destroy(release);
        site_collect_soon();
        site_reconcile(site);
        return;
    }
    timer->repeat = timer->repeat < SLOW_REAP_SECONDS ? timer->repeat * 1.25 : timer->repeat;
    ev_timer_again(loop, timer);
}

struct release *release_load(struct site *site, const json_t *dossier, const json_t *origins)
{
    const json_t *record = dossier_record(dossier);
    struct release *release = host_calloc(1, sizeof *release);
    *release = (struct release){
        .version = dossier_version(dossier),
        .edition = dossier_edition(dossier),
        .is_new = origins,
        .is_passing = dossier_is_passing(dossier),
        .has_store_here = cluster_is_home(dossier),
        .site = site,
        .kill_at = SURE_NEVER,
    };
    ev_init(&release->reaper, on_reap);
    release->reaper.data = release;
    LIST_INSERT_HEAD(&site->releases, release, entry);
    bool ok = record_to_app(record, &release->app, &release->placement) ||
              text_complain("the record of %s is damaged; deploy it again", site->name);
    if (ok && placement_check(release) && add_all_secrets(&release->app, dossier) &&
        events_load(release, dossier) && (release->domain = placement_enter(release)) &&
        load_functions(release, origins))
        return release;
    destroy(release);
    return NULL;
}

struct function *release_find(const struct release *release, const char *function)
{
    for (size_t i = 0; release && i < release->app.function_count; i++)
        if (!strcmp(release->app.functions[i].name, function))
            return &release->functions[i];
    return NULL;
}

bool release_is_retired(const struct release *release)
{
    return ev_is_active(&release->reaper);
}

struct app_scale release_bounds(const struct function *function)
{
    const struct release *release = function->owner;
    const struct app_function *spec = function->program.spec;
    const json_t *pair = dossier_entry(release->site->dossier, DOSSIER_BOUNDS, spec->name);
    struct app_scale bounds = spec->scale;
    if (pair) {
        bounds.max = sure_min(json_integer_value(json_array_get(pair, 1)), SURE_MAX_INSTANCES);
        bounds.min = sure_min(json_integer_value(json_array_get(pair, 0)), bounds.max);
    }
    return bounds;
}

static void start_reaping(struct release *release)
{
    release->reaper.repeat = REAP_SECONDS;
    ev_timer_again(EV_DEFAULT, &release->reaper);
}

/* Its functions still call each other, and may even start instances for that. */
void release_retire(struct release *release)
{
    EACH_FUNCTION (function, release) {
        trial_cancel(function);
        ev_periodic_stop(EV_DEFAULT, &function->schedule);
        scaler_set_bounds(
            function, (struct app_scale){.max = function->scaler.bounds.max, .idle = RETIRED_IDLE});
        bool has_own_route = function->service && function->service->function == function;
        if (function->program.spec->kind == SERVICE_INSTANCE && release->kill_at == SURE_NEVER &&
            (has_own_route || function->own_service))
            release->linger_until = node_clock() + LINGER;
    }
    start_reaping(release);
}

void release_remove(struct release *release, uint64_t grace)
{
    EACH_FUNCTION (function, release) {
        if (function->service && function->service->function == function)
            function->service->function = NULL;
    }
    release->linger_until = 0;
    release->kill_at = node_clock() + grace;
    release_retire(release);
}
