/*
 * A YAML file as a tree that is safe to walk: small, shallow, every scalar a C string, every key a
 * scalar that its mapping has once. An alias is a second reference to a node and is never expanded,
 * so a reader must not recurse on what it finds. All that return false have said why.
 */
#pragma once

#include <stdbool.h>
#include <yaml.h>

struct document {
    const char *path; /* for messages */
    yaml_document_t tree;
};

/* On success the tree has a root, and the caller closes the document. */
bool document_parse(struct document *document, const char *path, const char *text, size_t size);
void document_close(struct document *document);

/* Says "PATH:LINE: message" on standard error. */
bool document_fail(const struct document *document, const yaml_node_t *node, const char *format,
                   ...) __attribute__((format(printf, 3, 4)));

size_t document_line(const yaml_node_t *node);
/* NULL unless the node is a scalar. */
const char *document_text(const yaml_node_t *node);
/* Reads the scalar `value` of `key` as true or false, in any case. Else it fails. */
bool document_flag(const struct document *document, const yaml_node_t *value, const char *key,
                   bool *flag);
/* Nothing, "~" or "null", without quotes. */
bool document_is_null(const yaml_node_t *node);

/* The entries of a mapping or a list. A null has none, and another scalar is a list of itself. */
size_t document_count(const yaml_node_t *node);
yaml_node_t *document_item(struct document *document, yaml_node_t *list, size_t index);
yaml_node_t *document_key(struct document *document, const yaml_node_t *mapping, size_t index);
yaml_node_t *document_value(struct document *document, const yaml_node_t *mapping, size_t index);
