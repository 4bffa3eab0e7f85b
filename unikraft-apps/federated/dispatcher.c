/* Plans a round's tree, and passes each client's update to a leaf without looking into it. */
#include "federated.h"

#include <stdbool.h>
#include <stdio.h>
#include <time.h>

#define ROUTE "/updates"
#define UPDATES_PER_LEAF 2 /* until all the leaves are in use */
#define MAX_SAMPLES 1000000000
/* One request cannot wake another, so those that wait look again. */
#define SHORT_WAIT_MS 2
#define LONG_WAIT_MS 10

static const char *const leaf_names[] = {"leaf1", "leaf2", "leaf3", "leaf4"};
#define MAX_LEAVES (long)(sizeof leaf_names / sizeof *leaf_names)

struct leaf {
    sure_conn *connection;
    long room;                  /* for more updates */
    char adding_for[NAME_SIZE]; /* the client whose update it is busy with, or "" */
};

/* It lives on the stack of the request from the top, which outlasts the uploads. */
static struct round {
    struct plan plan;
    struct leaf leaves[MAX_LEAVES];
    long leaf_count, counted, uploads_under_way;
    bool is_open;
} * current;

static char counted_clients[MAX_UPDATES][NAME_SIZE];

static struct verdict ask(struct leaf *leaf, struct order order, sure_msg *update)
{
    struct verdict verdict;
    if (sure_send(leaf->connection, message_of(&order, sizeof order)) ||
        (update && sure_send(leaf->connection, update)) ||
        !receive_into(leaf->connection, &verdict, sizeof verdict))
        verdict = (struct verdict){.outcome = FAILED};
    if (verdict.outcome == FAILED) {
        printf("%s failed, and its updates are lost\n", leaf_names[leaf - current->leaves]);
        leaf->room = 0;
    }
    return verdict;
}

static bool has_room(void)
{
    for (long i = 0; i < current->leaf_count; i++)
        if (current->leaves[i].room)
            return true;
    return false;
}

static bool is_counted(const char *client)
{
    for (long i = 0; i < current->counted; i++)
        if (!strcmp(counted_clients[i], client))
            return true;
    return false;
}

/* The first that can take an update now. A client's second waits for the verdict on its first. */
static struct leaf *free_leaf(const char *client)
{
    struct leaf *found = NULL;
    for (struct leaf *leaf = current->leaves + current->leaf_count; leaf-- > current->leaves;) {
        if (!strcmp(leaf->adding_for, client))
            return NULL;
        if (leaf->room && !*leaf->adding_for)
            found = leaf;
    }
    return found;
}

static sure_msg *add(const char *client, long samples, sure_msg *update)
{
    struct leaf *leaf;
    for (;; sure_sleep_ms(SHORT_WAIT_MS)) {
        if (is_counted(client))
            return with_status(409, sure_printf("an update from %s is counted already\n", client));
        if (!has_room())
            return with_status(409, sure_printf("the round is full\n"));
        if ((leaf = free_leaf(client)))
            break;
    }

    memcpy(leaf->adding_for, client, NAME_SIZE);
    struct verdict verdict = ask(leaf, (struct order){ADD_NEXT_MESSAGE, samples}, update);
    if (verdict.outcome == DONE) {
        memcpy(counted_clients[current->counted++], client, NAME_SIZE);
        if (--leaf->room == 0)
            verdict = ask(leaf, (struct order){.action = HAND_UP}, NULL);
    }
    *leaf->adding_for = 0;

    if (verdict.outcome == NOT_FINITE)
        return with_status(422,
                           sure_printf("parameter %ld is NaN or infinite\n", verdict.parameter));
    if (verdict.outcome == FAILED)
        return with_status(502, sure_printf("its aggregator failed\n"));
    return sure_printf("counted\n");
}

static sure_msg *serve_client(sure_msg *request)
{
    const char *path = sure_path(request);
    char name[NAME_SIZE] = "", client[NAME_SIZE] = "";
    int end = 0;
    sscanf(path, ROUTE "/" NAME_FORMAT "%n/" NAME_FORMAT "%n", name, &end, client, &end);
    long samples = count_in(sure_query(request, "samples"), MAX_SAMPLES);
    bool is_upload = *client && samples && !strcmp(sure_method(request), "PUT");
    if (path[end] || (*client && !is_upload))
        return with_status(
            400, sure_printf("use PUT " ROUTE "/ROUND/CLIENT?samples=1..%d\n", MAX_SAMPLES));
    if (!current || !current->is_open || strcmp(name, current->plan.name) != 0)
        return with_status(404, sure_printf("round %s is not open\n", name));
    if (!is_upload)
        return sure_printf("%ld of %ld updates, on %ld leaves\n", current->counted,
                           current->plan.updates, current->leaf_count);

    size_t size = current->plan.parameters * sizeof(float);
    if (sure_size(request) != size)
        return with_status(422, sure_printf("the update has %zu bytes, not the model's %zu\n",
                                            sure_size(request), size));
    current->uploads_under_way++;
    sure_msg *reply = add(client, samples, request);
    current->uploads_under_way--;
    return reply;
}

static int plant_tree(struct round *round)
{
    long updates = round->plan.updates, wanted = (updates - 1) / UPDATES_PER_LEAF + 1;
    round->leaf_count = wanted < MAX_LEAVES ? wanted : MAX_LEAVES;
    int error = 0;
    for (long i = 0; i < round->leaf_count && !error; i++) {
        round->leaves[i].room = (updates + i) / round->leaf_count;
        error = sure_connect(leaf_names[i], LEAF_PORT, &round->leaves[i].connection);
    }
    return error;
}

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static sure_msg *run_round(const struct plan *plan)
{
    if (current)
        return with_status(409, sure_printf("round %s is still open\n", current->plan.name));
    struct round round = {.plan = *plan};
    current = &round;
    int error = plant_tree(&round);
    round.is_open = !error;

    for (double deadline = now() + (double)plan->seconds;
         round.is_open || round.uploads_under_way;) {
        bool is_ending = round.counted + round.uploads_under_way >= plan->updates;
        sure_sleep_ms(is_ending ? SHORT_WAIT_MS : LONG_WAIT_MS);
        round.is_open &= has_room() && now() < deadline;
    }
    /* These wait for clients that have dropped out. */
    for (long i = 0; i < round.leaf_count && !error; i++)
        if (round.leaves[i].room)
            ask(&round.leaves[i], (struct order){.action = HAND_UP}, NULL);
    current = NULL;
    return error ? with_status(502, sure_printf("no leaf: %s\n", strerror(-error))) : sure_alloc(0);
}

sure_msg *sure_handle(sure_msg *request)
{
    if (strcmp(sure_path(request), "/") != 0)
        return serve_client(request);
    return sure_size(request) == sizeof(struct plan) ? run_round(sure_data(request)) : NULL;
}
