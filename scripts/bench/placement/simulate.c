/*
 * simulate drf|first-fit FUNCTIONS NODES CASES: places random functions on a cluster that is too
 * small for them, with the sizes of Mu's simulation, and checks the result. Prints, as means:
 * milliseconds, cores that a function is from its max-min fair share, and the percentage in use.
 */
#include "host/host.h"
#include "node/cluster/packing.h"

#include <err.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define MAX_INSTANCES 16
#define APP_SIZE 5 /* functions in a chain of calls */

static const double supply[PACKING_RESOURCES] = {0.8, 0.6}; /* of the demand */

static struct packing_function *functions;
static struct packing_node *nodes;
static size_t function_count, node_count;
static double total[PACKING_RESOURCES];

static double between(long low, long high)
{
    return (double)(low + lrand48() % (high - low + 1));
}

static void make_case(void)
{
    memset(total, 0, sizeof total);
    for (size_t i = 0; i < function_count; i++) {
        struct packing_function *function = &functions[i];
        function->demand[PACKING_CPU] = between(1, 8);
        function->demand[PACKING_MEMORY] = lrand48() % 10 ? between(16, 400) : between(500, 2000);
        function->wanted = (uint32_t)between(1, MAX_INSTANCES);
        function->placed = function->edge_count = 0;
        for (int r = 0; r < PACKING_RESOURCES; r++)
            total[r] += supply[r] * function->demand[r] * function->wanted;
        if (i % APP_SIZE) {
            function->edges[function->edge_count++] = (struct packing_edge){i - 1, 1};
            function[-1].edges[function[-1].edge_count++] = (struct packing_edge){i, 1};
        }
    }
    for (size_t i = 0; i < node_count; i++)
        for (int r = 0; r < PACKING_RESOURCES; r++)
            nodes[i].capacity[r] = nodes[i].free[r] = total[r] / (double)node_count;
}

static void first_fit(void)
{
    for (struct packing_function *f = functions; f < functions + function_count; f++)
        for (uint32_t node = 0; node < node_count; node++)
            while (f->placed < f->wanted && f->demand[0] <= nodes[node].free[0] &&
                   f->demand[1] <= nodes[node].free[1])
                packing_put(f, nodes, node);
}

static void check(void)
{
    double(*used)[PACKING_RESOURCES] = host_calloc(node_count, sizeof *used);
    for (const struct packing_function *f = functions; f < functions + function_count; f++)
        for (uint32_t i = 0; i < f->placed; i++)
            for (int r = 0; r < PACKING_RESOURCES; r++)
                if (i >= f->wanted ||
                    (used[f->nodes[i]][r] += f->demand[r]) > nodes[f->nodes[i]].capacity[r])
                    errx(1, "a node has more than it can hold, or a function more than it wants");
    free(used);
}

static double cores_wanted(size_t function)
{
    return functions[function].demand[PACKING_CPU] * functions[function].wanted;
}

/* The level up to which each function's wish can be met. */
static double fair_level(void)
{
    double low = 0, high = total[PACKING_CPU];
    while (high - low > 1e-6) {
        double level = (low + high) / 2, sum = 0;
        for (size_t i = 0; i < function_count; i++)
            sum += fmin(cores_wanted(i), level);
        *(sum > total[PACKING_CPU] ? &high : &low) = level;
    }
    return low;
}

static double milliseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

int main(int argc, char **argv)
{
    if (argc != 5)
        errx(2, "usage: simulate drf|first-fit FUNCTIONS NODES CASES");
    functions = host_calloc(function_count = strtoul(argv[2], NULL, 10), sizeof *functions);
    nodes = host_calloc(node_count = strtoul(argv[3], NULL, 10), sizeof *nodes);
    for (size_t i = 0; i < function_count; i++) {
        functions[i].nodes = host_calloc(MAX_INSTANCES, sizeof *functions[i].nodes);
        functions[i].edges = host_calloc(2, sizeof *functions[i].edges);
    }

    double cases = strtod(argv[4], NULL), time = 0, unfairness = 0, used = 0;
    for (long seed = 0; seed < (long)cases; seed++) {
        srand48(seed);
        make_case();
        double began = milliseconds();
        if (!strcmp(argv[1], "drf"))
            packing_pack(functions, function_count, nodes, node_count);
        else
            first_fit();
        time += milliseconds() - began;
        check();
        double level = fair_level();
        for (size_t i = 0; i < function_count; i++) {
            const struct packing_function *f = &functions[i];
            unfairness += fabs(f->placed * f->demand[PACKING_CPU] - fmin(cores_wanted(i), level));
            for (int r = 0; r < PACKING_RESOURCES; r++)
                used += f->placed * f->demand[r] / total[r] / PACKING_RESOURCES;
        }
    }
    printf("%f %f %f\n", time / cases, unfairness / (double)function_count / cases,
           100 * used / cases);
    return 0;
}
