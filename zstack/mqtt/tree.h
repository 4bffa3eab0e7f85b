/*
 * Topics, or filters, level by level. A lookup costs the logarithm of each level's width, whatever
 * names a client chooses.
 */
#pragma once

#include "mqtt/codec.h"

#include <sys/queue.h>

/* Zeroed is an empty root. */
struct topic_node {
    struct mqtt_bytes level; /* first: it is the key */
    struct topic_node *parent;
    void *children;                        /* a tsearch tree */
    struct topic_node *any_one, *any_rest; /* the children "+" and "#" */
    LIST_HEAD(, subscription) subscriptions;
    struct retained *retained;
};

/* NULL if there is none. */
struct topic_node *tree_find(struct topic_node *root, const char *path);
/* Finds or makes it. NULL without memory. */
struct topic_node *tree_add(struct topic_node *root, const char *path);
/* Frees a node that holds nothing, and those above it that then do not. */
void tree_prune(struct topic_node *node);
/* The most memory that tree_add takes. */
size_t tree_cost(const char *path);

/* It must leave the tree as it is. */
typedef void tree_visitor(struct topic_node *node, void *context);
/* In a tree of filters. */
void tree_visit_filters(struct topic_node *root, const char *topic, tree_visitor *visit,
                        void *context);
/* In a tree of topics. Nodes that only lead to others are visited too. */
void tree_visit_topics(struct topic_node *root, const char *filter, tree_visitor *visit,
                       void *context);

/* For tsearch, among structs that start with their key. */
int tree_compare(const void *left, const void *right);
