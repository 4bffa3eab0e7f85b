/* What the agent does for an app's events: tells the gateway its topics, and keeps its schedules.
 */
#include "node/agent.h"

#include "abi/topic.h"
#include "app/cron.h"
#include "app/text.h"
#include "node/cluster/cluster.h"
#include "state/dossier.h"

#include <string.h>

_Static_assert(TOPIC_MAX_SIZE <= SURE_MAX_ROUTE, "a filter travels as a route does");

bool events_load(struct release *release, const json_t *dossier)
{
    const struct app *app = &release->app;
    release->export = (struct app_function){
        .name = TOPIC_EXPORT_TARGET,
        .topics = app->exports_out,
        .topic_count = app->export_out_count,
        .timeout = SURE_MAX_TIMEOUT, /* an event has its publisher's deadline */
        .max_body = GATEWAY_MAX_EXPORT,
        .concurrency = 1,
        .kind = SERVICE_EXPORT,
    };
    const char *name = app->export_secret;
    if (!name)
        return true;
    release->export_secret =
        record_unescape(json_string_value(dossier_entry(dossier, DOSSIER_SECRETS, name)));
    if (!release->export_secret)
        return text_complain(
            "the `export` of %s needs the secret %s; give it with 'sure secret set %s %s'",
            app->name, name, app->name, name);
    return strlen(release->export_secret) <= SURE_MAX_ROUTE ||
           text_complain("the secret %s is too long for an `export`; keep it to %d bytes", name,
                         SURE_MAX_ROUTE);
}

void events_introduce(const struct release *release)
{
    EACH_FUNCTION (function, release)
        for (size_t i = 0; i < function->program.spec->topic_count; i++)
            gateway_send_route(GATEWAY_SUBSCRIPTION, "", function->program.spec->topics[i],
                               function->service->number);
    for (size_t i = 0; i < release->app.export_in_count; i++)
        gateway_send_route(GATEWAY_EXPORT_IN, "", release->app.exports_in[i], 0);
    if (release->export_secret)
        gateway_send_route(GATEWAY_EXPORT_SECRET, "", release->export_secret, 0);
}

static void on_schedule(struct ev_loop *loop, ev_periodic *watcher, int events)
{
    (void)loop, (void)events;
    const struct function *function = watcher->data;
    if (cluster_is_first_for(function))
        gateway_send_route(GATEWAY_TRIGGER, function->log.name, NULL, function->service->number);
}

static ev_tstamp next_by_cron(ev_periodic *watcher, ev_tstamp now)
{
    const struct function *function = watcher->data;
    struct cron cron;
    return cron_parse(&cron, function->program.spec->cron)
               ? 1e30
               : (ev_tstamp)cron_next(&cron, (time_t)now);
}

/* Intervals count from 1970, so neither a deploy nor a move to another node shifts them. */
void events_schedule(struct function *function)
{
    const struct release *release = function->owner;
    const struct app_function *spec = function->program.spec;
    if (!(spec->cron || spec->interval) || ev_is_active(&function->schedule) ||
        release != release->site->live || release_is_retired(release))
        return;
    ev_periodic_init(&function->schedule, on_schedule, 0, seconds_until(spec->interval, 0),
                     spec->cron ? next_by_cron : NULL);
    function->schedule.data = function;
    ev_periodic_start(EV_DEFAULT, &function->schedule);
}
