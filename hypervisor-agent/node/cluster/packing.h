/*
 * Mu's placement: again and again, the function with the smallest dominant share of the cluster
 * gets one more instance. It stays where it was if it still fits; else it goes where the most of
 * its traffic is; else to the node whose free resources are best aligned with what it needs.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { PACKING_CPU, PACKING_MEMORY, PACKING_RESOURCES };

struct packing_node {
    double capacity[PACKING_RESOURCES], free[PACKING_RESOURCES];
};

struct packing_edge {
    uint32_t function;
    double weight;
};

struct packing_function {
    double demand[PACKING_RESOURCES]; /* of one instance; above 0 */
    uint32_t wanted;
    /* A node for each instance: the first `placed` are settled, and up to `kept` they are as
     * before. */
    uint32_t *nodes, placed, kept;
    struct packing_edge *edges; /* whom it calls, and who calls it */
    size_t edge_count;
};

/* Adds to `placed` and `nodes`, and takes from `free`, as far as there is room. */
void packing_pack(struct packing_function *functions, size_t function_count,
                  struct packing_node *nodes, size_t node_count);
/* Settles one more instance on a node, whether or not it fits. */
void packing_put(struct packing_function *function, struct packing_node *nodes, uint32_t node);
