/* What the node does for each command on its control socket. */
#include "node/agent.h"

#include "app/text.h"
#include "state/ledger.h"

#include <string.h>

static const char *text_of(const json_t *request, const char *key)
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
    (void)request;
    return answer(client, report_instances());
}

static bool domains(struct client *client, const json_t *request)
{
    (void)request;
    return answer(client, report_domains());
}

static bool deploy(struct client *client, const json_t *request)
{
    bool is_passing = json_is_true(json_object_get(request, "passing"));
    return deploy_record(json_object_get(request, "record"),
                         is_passing ? DEPLOY_PASSING : DEPLOY_LASTING, client);
}

static bool rollback(struct client *client, const json_t *request)
{
    return deploy_stored(text_of(request, "app"), DEPLOY_BACK, client);
}

static bool remove_app(struct client *client, const json_t *request)
{
    return deploy_remove(text_of(request, "app"), json_is_true(json_object_get(request, "purge")),
                         client);
}

static bool uses_secret(const struct release *release, const char *name)
{
    for (size_t i = 0; release && i < release->app.function_count; i++)
        for (size_t n = 0; n < release->app.functions[i].secret_count; n++)
            if (!strcmp(release->app.functions[i].secrets[n], name))
                return true;
    return false;
}

static bool secret_changed(struct client *client, const json_t *request)
{
    const struct site *site = site_find(text_of(request, "app"));
    const char *name = text_of(request, "name");
    if (site && (uses_secret(site->live, name) || uses_secret(site->coming, name)))
        return deploy_stored(site->name, DEPLOY_AGAIN, client);
    return answer(client, json_false());
}

/* Either bound moves the other out of its way. */
static json_t *new_bounds(const struct app_scale *now, const json_t *min, const json_t *max)
{
    uint64_t low = min ? (uint64_t)json_integer_value(min) : now->min;
    uint64_t high = max ? (uint64_t)json_integer_value(max) : sure_max(now->max, low);
    return json_pack("[II]", (json_int_t)sure_min(low, high), (json_int_t)high);
}

static bool scale(struct client *client, const json_t *request)
{
    const char *app = text_of(request, "app"), *name = text_of(request, "function");
    const struct site *site = site_find(app);
    const struct function *function = release_find(site ? site->live : NULL, name);
    if (!function || function->program.spec->kind != SERVICE_INSTANCE)
        return text_complain("this node runs no function %s/%s; check both names", app, name);

    const struct app_scale *bounds = &function->scaler.bounds;
    const json_t *min = json_object_get(request, "min"), *max = json_object_get(request, "max");
    json_t *pair = min || max ? new_bounds(bounds, min, max) : NULL;
    uint64_t least = json_integer_value(json_array_get(pair, 0));
    struct allotment cap = function->domain->cap;
    bool ok = (least <= cap.instances && least * function->program.spec->memory <= cap.memory) ||
              text_complain(
                  "%lu instances of %s would be over its domain's --max-instances or --max-memory",
                  least, function->log.name);
    if (ok && (pair || json_is_true(json_object_get(request, "reset"))))
        ok = ledger_set_bounds(app, name, pair) && release_apply_bounds(site->live);
    json_decref(pair);
    return ok && answer(client, json_pack("{sI sI}", "min", (json_int_t)bounds->min, "max",
                                          (json_int_t)bounds->max));
}

void commands_obey(struct client *client, const json_t *request)
{
    /* After true, the client has had its answer or will get it. */
    static const struct {
        const char *name;
        bool (*run)(struct client *, const json_t *request);
    } commands[] = {
        {"ps", ps},         {"domains", domains},       {"deploy", deploy}, {"rollback", rollback},
        {"rm", remove_app}, {"secret", secret_changed}, {"scale", scale},
    };
    size_t i = 0, count = sizeof commands / sizeof *commands;
    while (i < count && strcmp(commands[i].name, text_of(request, "command")) != 0)
        i++;
    if (i == count)
        text_complain("the node does not know this command");
    if (i == count || !commands[i].run(client, request))
        control_answer(client, NULL);
}
