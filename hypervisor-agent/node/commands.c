/* What the node does for each command on its control socket. */
#include "node/agent.h"

#include "app/text.h"
#include "node/cluster/cluster.h"
#include "state/dossier.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *commands_text(const json_t *request, const char *key)
{
    const char *text = json_string_value(json_object_get(request, key));
    return text ? text : "";
}

static bool answer(struct client *client, json_t *result)
{
    control_answer(client, result);
    return true;
}

static bool ps(struct client *client, const json_t *request)
{
    if (!cluster_is_on() || json_is_true(json_object_get(request, "here")))
        return answer(client, report_instances());
    cluster_gather_rows(client, request, report_instances());
    return true;
}

static bool is_in_cluster(struct client *client, const json_t *request)
{
    (void)request;
    return answer(client, json_boolean(cluster_is_on()));
}

static bool domains(struct client *client, const json_t *request)
{
    (void)request;
    return answer(client, report_domains());
}

static bool top(struct client *client, const json_t *request)
{
    (void)request;
    return answer(client, report_functions());
}

/* Ends a command that has edited a dossier, or failed to. */
static bool make(struct client *client, struct site *site, json_t *dossier, bool is_edited,
                 const json_t *origins)
{
    if (is_edited)
        change_make(site, dossier, origins, client);
    else
        json_decref(dossier);
    return is_edited;
}

static bool deploy(struct client *client, const json_t *request)
{
    const json_t *given = json_object_get(request, "record");
    struct site *site = site_named(commands_text(given, RECORD_APP));
    json_t *dossier = change_begin(site);
    bool passing = json_is_true(json_object_get(request, "passing"));
    return make(client, site, dossier, dossier && change_add_version(dossier, given, passing),
                given);
}

static bool fail_unknown(const struct site *site)
{
    return text_complain("this node has no app %s; check the name, and --state", site->name);
}

static bool rollback(struct client *client, const json_t *request)
{
    struct site *site = site_named(commands_text(request, "app"));
    json_t *dossier = change_begin(site);
    bool ok = dossier && (dossier_version(dossier) || fail_unknown(site)) &&
              (dossier_pop(dossier) || text_complain("%s has no earlier version", site->name));
    return make(client, site, dossier, ok, NULL);
}

static bool has_data(const struct site *site)
{
    char *store = release_store_path(site->name);
    bool has_store = !access(store, F_OK) || json_object_get(site->dossier, DOSSIER_HOME);
    free(store);
    return has_store || json_object_size(json_object_get(site->dossier, DOSSIER_SECRETS)) ||
           log_file_exists(site->name);
}

static bool remove_app(struct client *client, const json_t *request)
{
    struct site *site = site_named(commands_text(request, "app"));
    json_t *dossier = change_begin(site);
    bool purges = json_is_true(json_object_get(request, "purge"));
    bool ok =
        dossier && (dossier_version(dossier) || (purges && has_data(site)) || fail_unknown(site));
    if (ok)
        dossier_clear(dossier, purges);
    return make(client, site, dossier, ok, NULL);
}

static bool secret(struct client *client, const json_t *request)
{
    struct site *site = site_named(commands_text(request, "app"));
    json_t *dossier = change_begin(site);
    const char *value = json_string_value(json_object_get(request, "value"));
    return make(client, site, dossier,
                dossier &&
                    dossier_set_secret(dossier, site->name, commands_text(request, "name"), value),
                NULL);
}

struct function *commands_function(const json_t *request)
{
    const char *app = commands_text(request, "app"), *name = commands_text(request, "function");
    const struct site *site = site_find(app);
    struct function *function = release_find(site ? site->live : NULL, name);
    if (function && function->program.spec->kind == SERVICE_INSTANCE)
        return function;
    text_complain("this node runs no function %s/%s; check both names", app, name);
    return NULL;
}

static bool describe_function(struct client *client, const json_t *request)
{
    const struct function *function = commands_function(request);
    if (!function)
        return false;
    struct app_scale bounds = release_bounds(function);
    return answer(client, json_pack("{sI sI so*}", "min", (json_int_t)bounds.min, "max",
                                    (json_int_t)bounds.max, "nodes", cluster_nodes_of(function)));
}

/* Either bound moves the other out of its way. */
static json_t *new_bounds(struct app_scale now, const json_t *min, const json_t *max)
{
    uint64_t low = min ? (uint64_t)json_integer_value(min) : now.min;
    uint64_t high = max ? (uint64_t)json_integer_value(max) : sure_max(now.max, low);
    return json_pack("[II]", (json_int_t)sure_min(low, high), (json_int_t)high);
}

static bool scale(struct client *client, const json_t *request)
{
    const struct function *function = commands_function(request);
    struct site *site = function ? ((struct release *)function->owner)->site : NULL;
    json_t *dossier = change_begin(site);
    if (!dossier)
        return false;
    const json_t *min = json_object_get(request, "min"), *max = json_object_get(request, "max");
    json_t *pair = min || max ? new_bounds(release_bounds(function), min, max) : NULL;
    uint64_t least = json_integer_value(json_array_get(pair, 0));
    dossier_set_entry(dossier, DOSSIER_BOUNDS, function->program.spec->name, pair);
    struct allotment cap = function->domain->cap;
    bool fits =
        (least <= cap.instances && least * function->program.spec->memory <= cap.memory) ||
        text_complain(
            "%lu instances of %s would be over its domain's --max-instances or --max-memory", least,
            function->log.name);
    return make(client, site, dossier, fits, NULL);
}

static const struct command_handler *find(const struct command_handler *table, const char *name)
{
    while (table->name && strcmp(table->name, name) != 0)
        table++;
    return table->name ? table : NULL;
}

void commands_obey(struct client *client, const json_t *request)
{
    static const struct command_handler own[] = {
        {"ps", ps},
        {"top", top},
        {"domains", domains},
        {"in-cluster", is_in_cluster},
        {"deploy", deploy},
        {"rollback", rollback},
        {"rm", remove_app},
        {"secret", secret},
        {"function", describe_function},
        {"scale", scale},
        {0},
    };
    const char *name = commands_text(request, "command");
    const struct command_handler *handler = find(own, name),
                                 *for_cluster = find(cluster_commands, name);
    if (for_cluster && cluster_is_on())
        handler = for_cluster;
    if (!handler)
        text_complain(for_cluster ? "this node is in no cluster; start it with --etcd"
                                  : "the node does not know this command");
    if (!handler || !handler->run(client, request))
        control_answer(client, NULL);
}
