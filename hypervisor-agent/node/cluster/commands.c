/* The commands that only a member of a cluster knows: the operator's, then its peers'. */
#include "node/cluster/inner.h"

#include "app/text.h"
#include "host/host.h"
#include "state/dossier.h"

#include <stdlib.h>
#include <string.h>

#define ASK_SECONDS 5

struct gathering {
    struct client *client;
    json_t *rows;
};

static void on_rows(void *context, const struct peer *peer, const json_t *answer)
{
    struct gathering *gathering = context;
    if (peer) {
        json_array_extend(gathering->rows, json_object_get(answer, "result"));
        asking_relay(gathering->client, peer, answer);
        return;
    }
    control_answer(gathering->client, gathering->rows);
    free(gathering);
}

void cluster_gather_rows(struct client *client, const json_t *request, json_t *rows)
{
    struct gathering *gathering = host_calloc(1, sizeof *gathering);
    *gathering = (struct gathering){client, rows};
    json_t *for_peers = json_deep_copy(request);
    json_object_set_new(for_peers, "here", json_true());
    asking_ask_all(for_peers, ASK_SECONDS, on_rows, gathering);
}

static json_t *describe(const struct peer *peer)
{
    json_t *homes = json_array();
    json_int_t functions = 0;
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        for (size_t i = 0; site->live && i < site->live->function_count; i++) {
            const struct function *function = &site->live->functions[i];
            json_t *shares = steering_shares(function);
            bool is_here = json_object_get(shares, peer->name);
            json_decref(shares);
            functions += is_here && function->program.spec->kind == SERVICE_INSTANCE;
            if (is_here && function->program.spec->kind == SERVICE_STORE)
                json_array_append_new(homes, json_string(site->name));
        }
    }
    const char *state = !peer->joined      ? "lost"
                        : peer->is_drained ? "drained"
                        : peer->is_ready   ? "ready"
                                           : "joining";
    return json_pack("{ss ss ss si sI sI sI so}", "node", peer->name, "state", state, "address",
                     peer->address, "port", peer->port, "cores", (json_int_t)peer->cores, "memory",
                     (json_int_t)peer->memory, "functions", functions, "stores", homes);
}

static bool nodes(struct client *client, const json_t *request)
{
    (void)request;
    json_t *rows = json_array();
    const struct peer *peer;
    TAILQ_FOREACH (peer, &peers, entry) {
        json_t *row = describe(peer);
        if (peer->joined || peer == self || json_array_size(json_object_get(row, "stores")))
            json_array_append(rows, row);
        json_decref(row);
    }
    control_answer(client, rows);
    return true;
}

static const struct peer *known_peer(const char *name)
{
    const struct peer *peer = peer_named(name);
    if (!peer)
        text_complain("the cluster has no node " TEXT_QUOTED "; see 'sure nodes'", name);
    return peer;
}

static void on_written(void *client, int64_t revision, const char *fault)
{
    control_resume(client);
    if (!revision)
        text_complain("etcd did not confirm the change: %s; try again", fault);
    control_answer(client, revision ? json_true() : NULL);
}

static bool drain(struct client *client, const json_t *request)
{
    const struct peer *peer = known_peer(commands_text(request, "node")),
                      *other = TAILQ_FIRST(&peers);
    bool undoes = json_is_true(json_object_get(request, "undo"));
    while (other && (other == peer || !peer_is_usable(other)))
        other = TAILQ_NEXT(other, entry);
    if (!peer || (!undoes && !other))
        return peer && text_complain("%s is the last node that takes functions; add another first",
                                     peer->name);
    char *key = host_format(KEY_DRAINED "%s", peer->name);
    mirror_write(key, undoes ? NULL : json_object(), MIRROR_ANY_REVISION, on_written, client);
    free(key);
    return true;
}

static bool place(struct client *client, const json_t *request)
{
    const struct function *function = commands_function(request);
    json_t *names = json_object_get(request, "nodes"), *name;
    size_t i;
    json_array_foreach (names, i, name)
        if (!json_is_string(name) || !known_peer(json_string_value(name)))
            return false;
    if (!function)
        return false;
    struct site *site = ((struct release *)function->owner)->site;
    json_t *dossier = change_begin(site);
    if (!dossier)
        return false;
    dossier_set_entry(dossier, DOSSIER_PLACES, function->program.spec->name,
                      json_array_size(names) ? json_incref(names) : NULL);
    change_make(site, dossier, NULL, client);
    return true;
}

static void on_passed(void *client, const struct peer *peer, const json_t *answer)
{
    asking_relay(client, peer, answer);
    control_answer(client, json_incref(json_object_get(answer, "result")));
}

static bool log_of_node(struct client *client, const json_t *request)
{
    const struct peer *peer = known_peer(commands_text(request, "node"));
    if (peer == self)
        return log_feed_obey(client, request);
    if (peer)
        asking_ask(peer, request, ASK_SECONDS, on_passed, client);
    return peer;
}

const struct command_handler cluster_commands[] = {
    {"nodes", nodes},
    {"drain", drain},
    {"place", place},
    {"log", log_of_node},
    {"propose", dossiers_obey_propose},
    {"abandon", dossiers_obey_abandon},
    {"adopt", dossiers_obey_adopt},
    {"image", images_obey},
    {"load", planner_obey},
    {0},
};
