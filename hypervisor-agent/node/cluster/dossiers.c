/* Dossiers between nodes. etcd decides which one holds; a word to each peer only saves it the wait.
 */
#include "node/cluster/inner.h"

#include "app/text.h"
#include "host/host.h"
#include "state/dossier.h"

#include <stdlib.h>
#include <string.h>

#define ADOPT_SECONDS 15

struct errand {
    struct waiter waiter;
    json_t *dossier;
    unsigned parts_left;
    bool ok;
};

static json_t *heard; /* dossiers by app */

bool cluster_is_home(const json_t *dossier)
{
    const char *home = commands_text(dossier, DOSSIER_HOME);
    return !cluster_is_on() || !*home || !strcmp(home, self->name);
}

void cluster_choose_home(json_t *dossier)
{
    if (cluster_is_on() && dossier_version(dossier) && !json_object_get(dossier, DOSSIER_HOME))
        json_object_set_new(dossier, DOSSIER_HOME, json_string(self->name));
}

static json_t *for_others(const json_t *dossier)
{
    json_t *copy = json_deep_copy(dossier);
    json_object_del(copy, DOSSIER_REVISION);
    json_object_del(copy, DOSSIER_OWES_PURGE);
    return copy;
}

static struct mirror_entry in_etcd(const struct site *site)
{
    char *key = host_format(KEY_APPS "%s", site->name);
    struct mirror_entry entry = mirror_get(key);
    free(key);
    return entry;
}

static void write_dossier(const struct site *site, const json_t *dossier, int64_t revision,
                          mirror_callback *done, void *context)
{
    char *key = host_format(KEY_APPS "%s", site->name);
    mirror_write(key, for_others(dossier), revision, done, context);
    free(key);
}

/* A word from a peer and one from etcd may cross. */
static void adopt(struct site *site, const json_t *dossier, int64_t revision,
                  const struct waiter *waiter)
{
    bool is_news = revision > dossier_number(site->dossier, DOSSIER_REVISION);
    json_t *copy = is_news ? for_others(dossier) : json_deep_copy(site->dossier);
    if (is_news)
        json_object_set_new(copy, DOSSIER_REVISION, json_integer(revision));
    site->is_wanted = true;
    site_adopt(site, copy, NULL, waiter);
    /* One that builds on an older dossier can no longer be committed. */
    if (site->proposal && !site->is_changing &&
        dossier_number(site->proposal, DOSSIER_REVISION) < revision)
        proposal_drop(site);
}

void dossiers_hear(const char *app, const json_t *dossier, int64_t revision)
{
    heard = heard ? heard : json_object();
    if (dossier && site_named(app))
        json_object_set_new(heard, app, json_pack("[OI]", dossier, (json_int_t)revision));
}

/* An etcd that has been set up afresh counts from the start again. */
static void forget_revisions_beyond_etcd(void)
{
    struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry)
        if (in_etcd(site).revision < dossier_number(site->dossier, DOSSIER_REVISION))
            json_object_set_new(site->dossier, DOSSIER_REVISION, json_integer(0));
}

void dossiers_take_heard(bool is_all)
{
    if (is_all)
        forget_revisions_beyond_etcd();
    const char *app;
    json_t *news;
    json_object_foreach (heard, app, news) {
        struct site *site = site_find(app);
        int64_t revision = json_integer_value(json_array_get(news, 1));
        if (revision > dossier_number(site->dossier, DOSSIER_REVISION))
            adopt(site, json_array_get(news, 0), revision, NULL);
    }
    json_object_clear(heard);
}

static bool is_own(const struct site *site)
{
    return json_object_size(site->dossier) && !json_object_get(site->dossier, DOSSIER_REVISION);
}

bool dossiers_check(void)
{
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry)
        if (is_own(site) && in_etcd(site).value &&
            strcmp(commands_text(in_etcd(site).value, DOSSIER_HOME), self->name) != 0)
            return text_complain(
                "this node and the cluster each have an app %s; join with another --state",
                site->name);
    return true;
}

void dossiers_catch_up(void)
{
    struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        if (json_object_size(site->dossier) && !site->is_changing && !in_etcd(site).created) {
            if (!is_own(site))
                json_object_set_new(site->dossier, DOSSIER_REVISION, json_integer(0));
            cluster_choose_home(site->dossier);
            write_dossier(site, site->dossier, 0, NULL, NULL);
        }
        if (site->is_behind)
            site_reconcile(site);
        const struct peer *proposer = peer_named(commands_text(site->proposal, "proposer"));
        if (proposer && !proposer->joined)
            proposal_drop(site);
    }
}

static struct errand *errand_for(struct waiter waiter, unsigned parts)
{
    struct errand *errand = host_calloc(1, sizeof *errand);
    *errand = (struct errand){.waiter = waiter, .parts_left = parts, .ok = true};
    return errand;
}

static void end_part(void *context, bool ok)
{
    struct errand *errand = context;
    errand->ok &= ok;
    if (--errand->parts_left)
        return;
    errand->waiter.done(errand->waiter.context, errand->ok);
    free(errand);
}

/* A node that does not answer may be dead, and will catch up from etcd if it is not. */
static void on_answer(void *context, const struct peer *peer, const json_t *answer)
{
    struct errand *errand = context;
    if (!peer) {
        end_part(errand, true);
        return;
    }
    errand->ok &= !answer || json_object_get(answer, "result");
    asking_relay(errand->waiter.client, peer, answer);
}

static json_t *request_for(const char *command, const struct site *site, const json_t *dossier)
{
    return json_pack("{ss ss so sI ss}", "command", command, "app", site->name, "dossier",
                     for_others(dossier), "revision",
                     (json_int_t)dossier_number(dossier, DOSSIER_REVISION), "from", self->name);
}

void cluster_propose(struct site *site, const json_t *dossier, struct waiter waiter)
{
    asking_ask_all(request_for("propose", site, dossier), 0, on_answer, errand_for(waiter, 1));
}

static void ignore(void *context, const struct peer *peer, const json_t *answer)
{
    (void)context, (void)peer, (void)answer;
}

void cluster_abandon(struct site *site, const json_t *dossier)
{
    if (cluster_is_on())
        asking_ask_all(request_for("abandon", site, dossier), ADOPT_SECONDS, ignore, NULL);
}

static void on_committed(void *context, int64_t revision, const char *fault)
{
    struct errand *errand = context;
    if (revision) {
        json_object_set_new(errand->dossier, DOSSIER_REVISION, json_integer(revision));
    } else {
        control_resume(errand->waiter.client);
        text_complain("etcd did not confirm the change: %s; try again", fault);
        control_resume(NULL);
    }
    end_part(errand, revision);
}

void cluster_commit(struct site *site, json_t *dossier, struct waiter waiter)
{
    struct errand *errand = errand_for(waiter, 1);
    errand->dossier = dossier;
    while (json_dumpb(dossier, NULL, 0, JSON_COMPACT) > MIRROR_MAX_VALUE &&
           dossier_forget_oldest(dossier))
        continue;
    write_dossier(site, dossier, dossier_number(dossier, DOSSIER_REVISION), on_committed, errand);
}

void cluster_adopt_everywhere(struct site *site, const json_t *dossier, struct waiter waiter)
{
    struct errand *errand = errand_for(waiter, 2);
    asking_ask_all(request_for("adopt", site, dossier), ADOPT_SECONDS, on_answer, errand);
    adopt(site, dossier, dossier_number(dossier, DOSSIER_REVISION),
          &(struct waiter){end_part, errand, NULL});
}

static void answer_client(void *client, bool ok)
{
    control_answer(client, ok ? json_true() : NULL);
}

bool dossiers_obey_propose(struct client *client, const json_t *request)
{
    struct site *site = site_named(commands_text(request, "app"));
    json_t *dossier = change_begin(site);
    if (!dossier)
        return false;
    json_object_clear(dossier);
    json_object_update(dossier, json_object_get(request, "dossier"));
    json_object_set(dossier, DOSSIER_REVISION, json_object_get(request, "revision"));
    json_object_set(dossier, "proposer", json_object_get(request, "from"));
    proposal_try(site, dossier, NULL, (struct waiter){answer_client, client, client});
    json_decref(dossier);
    return true;
}

bool dossiers_obey_abandon(struct client *client, const json_t *request)
{
    struct site *site = site_find(commands_text(request, "app"));
    if (site &&
        dossier_edition(site->proposal) == dossier_edition(json_object_get(request, "dossier")))
        proposal_drop(site);
    answer_client(client, true);
    return true;
}

bool dossiers_obey_adopt(struct client *client, const json_t *request)
{
    struct site *site = site_named(commands_text(request, "app"));
    if (site)
        adopt(site, json_object_get(request, "dossier"), dossier_number(request, "revision"),
              &(struct waiter){answer_client, client, client});
    return site;
}
