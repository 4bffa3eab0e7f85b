#include "node/cluster/packing.h"

#include "host/host.h"

#include <stdbool.h>
#include <stdlib.h>

#define NOWHERE UINT32_MAX

/* A function's turn. With equal shares, the one that needs less goes first. */
struct turn {
    double share, step;
    struct packing_function *function;
};

struct packing {
    struct packing_function *functions;
    struct packing_node *nodes;
    size_t node_count;
    double (*weights)[PACKING_RESOURCES]; /* by node: free / capacity squared */
    double *pull;                         /* by node; zeros between uses */
};

static bool fits(const struct packing_function *function, const struct packing_node *node)
{
    return function->demand[PACKING_CPU] <= node->free[PACKING_CPU] &&
           function->demand[PACKING_MEMORY] <= node->free[PACKING_MEMORY];
}

void packing_put(struct packing_function *function, struct packing_node *nodes, uint32_t node)
{
    for (int r = 0; r < PACKING_RESOURCES; r++)
        nodes[node].free[r] -= function->demand[r];
    function->nodes[function->placed++] = node;
}

static void weigh(struct packing *packing, uint32_t index)
{
    const struct packing_node *node = &packing->nodes[index];
    for (int r = 0; r < PACKING_RESOURCES; r++)
        packing->weights[index][r] = node->free[r] / (node->capacity[r] * node->capacity[r]);
}

/* Adds each neighbour's traffic to the nodes that it is on, or was; then picks one, and clears up.
 */
static uint32_t nearest_to_traffic(struct packing *packing, const struct packing_function *function)
{
    uint32_t best = NOWHERE;
    double most = 0;
    for (int is_adding = 1; is_adding >= 0; is_adding--) {
        for (size_t i = 0; i < function->edge_count; i++) {
            const struct packing_function *other = &packing->functions[function->edges[i].function];
            uint32_t count = other->placed > other->kept ? other->placed : other->kept;
            for (const uint32_t *node = other->nodes; node < other->nodes + count; node++) {
                double *pull = &packing->pull[*node];
                if (!is_adding && *pull > most && fits(function, &packing->nodes[*node])) {
                    most = *pull;
                    best = *node;
                }
                *pull = is_adding ? *pull + function->edges[i].weight / count : 0;
            }
        }
    }
    return best;
}

static uint32_t best_aligned(const struct packing *packing, const struct packing_function *function)
{
    uint32_t best = NOWHERE;
    double highest = -1;
    for (uint32_t node = 0; node < packing->node_count; node++) {
        double score = packing->weights[node][PACKING_CPU] * function->demand[PACKING_CPU] +
                       packing->weights[node][PACKING_MEMORY] * function->demand[PACKING_MEMORY];
        if (score > highest && fits(function, &packing->nodes[node])) {
            highest = score;
            best = node;
        }
    }
    return best;
}

static bool place_one(struct packing *packing, struct packing_function *function)
{
    uint32_t node = function->placed < function->kept ? function->nodes[function->placed] : NOWHERE;
    if (node == NOWHERE || !fits(function, &packing->nodes[node]))
        node = nearest_to_traffic(packing, function);
    if (node == NOWHERE && (node = best_aligned(packing, function)) == NOWHERE)
        return false;
    packing_put(function, packing->nodes, node);
    weigh(packing, node);
    return true;
}

/* Those that are in place go before new ones, which must see the room that is really left. */
static int compare_turns(const void *one, const void *other)
{
    const struct turn *a = one, *b = other;
    if (a->share != b->share)
        return a->share < b->share ? -1 : 1;
    if (!a->function->kept != !b->function->kept)
        return a->function->kept ? -1 : 1;
    if (a->step != b->step)
        return a->step < b->step ? -1 : 1;
    return a->function < b->function ? -1 : a->function > b->function;
}

/* A share depends only on how many instances a function has, so all turns are known beforehand. */
static size_t list_turns(struct turn *turns, struct packing_function *function, const double *total)
{
    double step = 0;
    for (int r = 0; r < PACKING_RESOURCES; r++)
        step = function->demand[r] / total[r] > step ? function->demand[r] / total[r] : step;
    size_t count = 0;
    for (uint32_t had = function->placed; had < function->wanted; had++)
        turns[count++] = (struct turn){had * step, step, function};
    return count;
}

void packing_pack(struct packing_function *functions, size_t function_count,
                  struct packing_node *nodes, size_t node_count)
{
    struct packing packing = {functions, nodes, node_count,
                              host_calloc(node_count, sizeof *packing.weights),
                              host_calloc(node_count, sizeof *packing.pull)};
    double total[PACKING_RESOURCES] = {0};
    for (uint32_t node = 0; node < node_count; node++) {
        weigh(&packing, node);
        for (int r = 0; r < PACKING_RESOURCES; r++)
            total[r] += nodes[node].capacity[r];
    }
    size_t turn_count = 0;
    for (size_t i = 0; i < function_count; i++)
        turn_count += functions[i].wanted;
    struct turn *turns = host_calloc(turn_count, sizeof *turns);
    bool *is_stuck = host_calloc(function_count, sizeof *is_stuck);
    turn_count = 0;
    for (size_t i = 0; node_count && i < function_count; i++)
        turn_count += list_turns(turns + turn_count, &functions[i], total);
    qsort(turns, turn_count, sizeof *turns, compare_turns);

    for (const struct turn *turn = turns; turn < turns + turn_count; turn++) {
        bool *stuck = &is_stuck[turn->function - functions];
        *stuck = *stuck || !place_one(&packing, turn->function);
    }
    free(is_stuck);
    free(turns);
    free(packing.pull);
    free(packing.weights);
}
