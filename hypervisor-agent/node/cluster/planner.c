/* The member of longest standing asks all for their load, and writes the plan when that changes. */
#include "node/cluster/inner.h"

#include "host/host.h"
#include "node/cluster/packing.h"
#include "state/dossier.h"

#include <math.h>
#include <stdlib.h>

#define EPOCH_SECONDS 2
#define LOAD_SECONDS 0.5
#define LEAST_CPU 0.001 /* cores */
#define BUSY_CPU 0.8    /* an instance above this could use another */

enum { LOAD_INSTANCES, LOAD_CPU, LOAD_RATE, LOAD_FIGURES };

struct survey {
    struct function **functions;
    struct packing_function *packed;
    size_t function_count;
    json_t *indexes; /* of functions, by name */
    const struct peer **members;
    struct packing_node *nodes;
    size_t node_count;
};

static ev_timer epoch;
static json_t *loads; /* by function, summed over the nodes */
static bool is_planning, must_plan_again;

static json_t *own_loads(void)
{
    json_t *own = json_object();
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        for (size_t i = 0; site->live && i < site->live->function_count; i++) {
            const struct function *function = &site->live->functions[i];
            const struct instance *instance;
            double count = 0, rate = function->scaler.rate;
            TAILQ_FOREACH (instance, &function->instances, sibling)
                count += instance->state == INSTANCE_RUNNING;
            /* A guest reports its own time, but cannot have had more than a core. */
            if (count)
                json_object_set_new(
                    own, function->log.name,
                    json_pack("[fff]", count,
                              fmin(rate * function->scaler.capacity.run_time / SURE_SECOND, count),
                              rate));
        }
    }
    return own;
}

bool planner_obey(struct client *client, const json_t *request)
{
    (void)request;
    control_answer(client, own_loads());
    return true;
}

static double load_of(const char *name, size_t figure)
{
    return json_number_value(json_array_get(json_object_get(loads, name), figure));
}

static void add_loads(json_t *more)
{
    const char *name;
    json_t *figures;
    json_object_foreach (more, name, figures) {
        json_t *sums = json_array();
        for (size_t i = 0; i < LOAD_FIGURES; i++)
            json_array_append_new(
                sums, json_real(load_of(name, i) + json_number_value(json_array_get(figures, i))));
        json_object_set_new(loads, name, sums);
    }
}

static void list_nodes(struct survey *survey)
{
    const struct peer *peer;
    TAILQ_FOREACH (peer, &peers, entry) {
        if (!peer_is_usable(peer))
            continue;
        size_t index = survey->node_count++;
        survey->members = host_grow(survey->members, index, sizeof(struct peer *));
        survey->nodes = host_grow(survey->nodes, index, sizeof *survey->nodes);
        survey->members[index] = peer;
        double cores = (double)peer->cores, memory = (double)peer->memory;
        survey->nodes[index] = (struct packing_node){{cores, memory}, {cores, memory}};
    }
}

static void keep_shares(const struct survey *survey, struct packing_function *packed,
                        const json_t *shares)
{
    for (uint32_t node = 0; node < survey->node_count; node++)
        for (int64_t left = dossier_number(shares, survey->members[node]->name);
             left > 0 && packed->kept < packed->wanted; left--)
            packed->nodes[packed->kept++] = node;
}

static struct packing_function *enlist(struct survey *survey, struct function *function,
                                       uint32_t wanted)
{
    size_t index = survey->function_count++;
    survey->functions = host_grow(survey->functions, index, sizeof(struct function *));
    survey->packed = host_grow(survey->packed, index, sizeof *survey->packed);
    survey->functions[index] = function;
    survey->packed[index] =
        (struct packing_function){.wanted = wanted, .nodes = host_calloc(wanted, sizeof(uint32_t))};
    json_object_set_new(survey->indexes, function->log.name, json_integer((json_int_t)index));
    return &survey->packed[index];
}

static void list_function(struct survey *survey, struct function *function)
{
    const char *name = function->log.name;
    struct app_scale bounds = release_bounds(function);
    json_t *pins = steering_pins(function);
    double running = load_of(name, LOAD_INSTANCES), cpu = load_of(name, LOAD_CPU);
    uint64_t wanted =
        sure_min(sure_max((uint64_t)running + (cpu > BUSY_CPU * running), bounds.min), bounds.max);
    wanted = sure_max(sure_max(wanted, 1), json_object_size(pins));
    /* One at zero takes next to nothing. */
    uint64_t memory = running || bounds.min ? function->program.spec->memory : SURE_MIN_MEMORY;

    struct packing_function *packed = enlist(survey, function, wanted);
    packed->demand[PACKING_CPU] = fmax(cpu / (double)wanted, LEAST_CPU);
    packed->demand[PACKING_MEMORY] = (double)memory;
    keep_shares(survey, packed,
                json_object_size(pins) ? pins : json_object_get(mirror_get(KEY_PLAN).value, name));
    while (json_object_size(pins) && packed->kept && packed->placed < wanted)
        packing_put(packed, survey->nodes, packed->nodes[packed->placed % packed->kept]);
    json_decref(pins);
}

static void add_edge(struct packing_function *packed, struct packing_edge edge)
{
    packed->edges = host_grow(packed->edges, packed->edge_count, sizeof edge);
    packed->edges[packed->edge_count++] = edge;
}

/* A store is a function that needs nothing, and stays at its app's home. */
static const json_t *index_of_store(struct survey *survey, struct function *store)
{
    if (!json_object_get(survey->indexes, store->log.name)) {
        struct packing_function *packed = enlist(survey, store, 1);
        json_t *home = steering_shares(store);
        keep_shares(survey, packed, home);
        packed->wanted = 0;
        json_decref(home);
    }
    return json_object_get(survey->indexes, store->log.name);
}

/* Two functions cannot talk more than the quieter of them is called. */
static void list_edges(struct survey *survey, uint32_t index)
{
    const struct function *caller = survey->functions[index];
    for (uint32_t target = 0; target < app_target_count(caller->program.app); target++) {
        bool may_talk = !policy_for(caller, target).refusal || policy_lets_publish(caller, target);
        struct function *callee = may_talk ? caller->targets[target] : NULL;
        const json_t *other = !callee ? NULL
                              : callee->program.spec->kind == SERVICE_STORE
                                  ? index_of_store(survey, callee)
                                  : json_object_get(survey->indexes, callee->log.name);
        if (!other)
            continue;
        double weight =
            1 + fmin(load_of(caller->log.name, LOAD_RATE), load_of(callee->log.name, LOAD_RATE));
        add_edge(&survey->packed[index], (struct packing_edge){json_integer_value(other), weight});
        add_edge(&survey->packed[json_integer_value(other)], (struct packing_edge){index, weight});
    }
}

/* One that fits nowhere still has to run: where it was, or where there is most memory. */
static void overbook(struct survey *survey, struct packing_function *packed)
{
    uint32_t best = 0;
    for (uint32_t node = 0; node < survey->node_count; node++)
        if (survey->nodes[node].free[PACKING_MEMORY] > survey->nodes[best].free[PACKING_MEMORY])
            best = node;
    packing_put(packed, survey->nodes, packed->kept ? packed->nodes[0] : best);
}

static json_t *shares_of(struct survey *survey, struct packing_function *packed)
{
    if (!packed->placed)
        overbook(survey, packed);
    json_t *shares = json_object();
    for (uint32_t i = 0; i < packed->placed; i++) {
        const char *node = survey->members[packed->nodes[i]]->name;
        json_object_set_new(shares, node, json_integer(dossier_number(shares, node) + 1));
    }
    return shares;
}

static json_t *make_plan(void)
{
    struct survey survey = {.indexes = json_object()};
    list_nodes(&survey);
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry)
        for (size_t i = 0; survey.node_count && site->live && i < site->live->function_count; i++)
            if (site->live->functions[i].program.spec->kind == SERVICE_INSTANCE)
                list_function(&survey, &site->live->functions[i]);
    size_t count = survey.function_count;
    for (size_t i = 0; i < count; i++)
        list_edges(&survey, i);
    packing_pack(survey.packed, survey.function_count, survey.nodes, survey.node_count);

    json_t *plan = survey.node_count ? json_object() : NULL;
    for (size_t i = 0; i < survey.function_count; i++) {
        if (i < count)
            json_object_set_new(plan, survey.functions[i]->log.name,
                                shares_of(&survey, &survey.packed[i]));
        free(survey.packed[i].nodes);
        free(survey.packed[i].edges);
    }
    json_decref(survey.indexes);
    free(survey.functions);
    free(survey.packed);
    free(survey.members);
    free(survey.nodes);
    return plan;
}

static void plan_in(double seconds)
{
    ev_timer_stop(EV_DEFAULT, &epoch);
    ev_timer_set(&epoch, seconds, 0);
    ev_timer_start(EV_DEFAULT, &epoch);
}

static void end_planning(void *context, int64_t revision, const char *fault)
{
    (void)context, (void)revision, (void)fault;
    is_planning = false;
    plan_in(must_plan_again ? 0 : EPOCH_SECONDS);
}

static void on_load(void *context, const struct peer *peer, const json_t *answer)
{
    (void)context;
    if (peer) {
        add_loads(json_object_get(answer, "result"));
        return;
    }
    json_t *plan = make_plan();
    struct mirror_entry old = mirror_get(KEY_PLAN);
    if (plan && !json_equal(plan, old.value))
        mirror_write(KEY_PLAN, json_incref(plan), old.revision, end_planning, NULL);
    else
        end_planning(NULL, 0, NULL);
    json_decref(plan);
}

static bool is_leader(void)
{
    const struct peer *peer;
    TAILQ_FOREACH (peer, &peers, entry)
        if (peer->joined && peer->is_ready && peer->joined < self->joined)
            return false;
    return self->joined && self->is_ready;
}

/* The others wait for a change of members. */
static void on_epoch(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    must_plan_again = false;
    if (!is_leader())
        return;
    is_planning = true;
    json_decref(loads);
    loads = own_loads();
    asking_ask_all(json_pack("{ss}", "command", "load"), LOAD_SECONDS, on_load, NULL);
}

void cluster_plan_soon(void)
{
    must_plan_again = true;
    if (ev_cb(&epoch) && !is_planning)
        plan_in(0);
}

void planner_start(void)
{
    ev_init(&epoch, on_epoch);
}
