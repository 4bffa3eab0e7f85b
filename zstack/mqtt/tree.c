#include "mqtt/tree.h"

#include "abi/topic.h"

#include <search.h>
#include <stdlib.h>

#define NODE_OVERHEAD 48 /* of malloc and tsearch */

int tree_compare(const void *left, const void *right)
{
    const struct mqtt_bytes *a = left, *b = right;
    return a->size != b->size ? (a->size > b->size) - (a->size < b->size)
                              : memcmp(a->data, b->data, a->size);
}

/* Moves past a level. After the last, *path is NULL. */
static struct mqtt_bytes next_level(const char **path)
{
    const char *level = *path, *end = topic_level_end(level);
    *path = *end ? end + 1 : NULL;
    return (struct mqtt_bytes){level, end - level};
}

static bool is_wildcard(struct mqtt_bytes level, char wildcard)
{
    return level.size == 1 && level.data[0] == wildcard;
}

static struct topic_node **wildcard_slot(struct topic_node *parent, struct mqtt_bytes level)
{
    return is_wildcard(level, '+')   ? &parent->any_one
           : is_wildcard(level, '#') ? &parent->any_rest
                                     : NULL;
}

static struct topic_node *find_child(struct topic_node *parent, struct mqtt_bytes level)
{
    struct topic_node **slot = wildcard_slot(parent, level);
    if (!slot)
        slot = tfind(&level, &parent->children, tree_compare);
    return slot ? *slot : NULL;
}

static struct topic_node *add_child(struct topic_node *parent, struct mqtt_bytes level)
{
    struct topic_node *child = malloc(sizeof *child + level.size);
    if (!child)
        return NULL;
    *child = (struct topic_node){.level = {memcpy(child + 1, level.data, level.size), level.size},
                                 .parent = parent};
    struct topic_node **slot = wildcard_slot(parent, level);
    if (slot)
        return *slot = child;
    if (tsearch(child, &parent->children, tree_compare))
        return child;
    free(child);
    return NULL;
}

struct topic_node *tree_find(struct topic_node *root, const char *path)
{
    struct topic_node *node = root;
    while (node && path)
        node = find_child(node, next_level(&path));
    return node;
}

struct topic_node *tree_add(struct topic_node *root, const char *path)
{
    struct topic_node *node = root;
    while (node && path) {
        struct topic_node *parent = node;
        struct mqtt_bytes level = next_level(&path);
        if (!(node = find_child(parent, level)) && !(node = add_child(parent, level)))
            tree_prune(parent);
    }
    return node;
}

void tree_prune(struct topic_node *node)
{
    while (node->parent && !node->children && !node->any_one && !node->any_rest &&
           !node->retained && LIST_EMPTY(&node->subscriptions)) {
        struct topic_node *parent = node->parent, **slot = wildcard_slot(parent, node->level);
        if (slot)
            *slot = NULL;
        else
            tdelete(node, &parent->children, tree_compare);
        free(node);
        node = parent;
    }
}

size_t tree_cost(const char *path)
{
    size_t cost = 0;
    while (path)
        cost += sizeof(struct topic_node) + NODE_OVERHEAD + next_level(&path).size;
    return cost;
}

void tree_visit_filters(struct topic_node *root, const char *topic, tree_visitor *visit,
                        void *context)
{
    for (struct topic_node *node = root; node;) {
        if (node->any_rest)
            visit(node->any_rest, context);
        if (!topic) {
            visit(node, context);
            return;
        }
        struct mqtt_bytes level = next_level(&topic);
        tree_visit_filters(node->any_one, topic, visit, context);
        node = find_child(node, level);
    }
}

struct walk {
    const char *filter;
    tree_visitor *visit;
    void *context;
};

static void visit_child(const void *slot, VISIT when, void *argument)
{
    const struct walk *walk = argument;
    if (when == postorder || when == leaf)
        tree_visit_topics(*(struct topic_node **)slot, walk->filter, walk->visit, walk->context);
}

void tree_visit_topics(struct topic_node *root, const char *filter, tree_visitor *visit,
                       void *context)
{
    for (struct topic_node *node = root; node;) {
        if (!filter) {
            visit(node, context);
            return;
        }
        struct mqtt_bytes level = next_level(&filter);
        if (is_wildcard(level, '#')) {
            visit(node, context);
            filter = "#";
        }
        if (wildcard_slot(node, level)) {
            twalk_r(node->children, visit_child, &(struct walk){filter, visit, context});
            return;
        }
        node = find_child(node, level);
    }
}
