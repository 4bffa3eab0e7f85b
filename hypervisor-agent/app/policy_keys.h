/* The keys that say who may call whom. Rows of schema_of_function. */
#pragma once

#include "app/schema.h"

bool policy_keys_read_calls(struct reader *reader, yaml_node_t *list);
bool policy_keys_read_accepts(struct reader *reader, yaml_node_t *list);
/* After `calls`, to which it adds the store. */
bool policy_keys_read_store(struct reader *reader, yaml_node_t *value);
/* Makes a name one of the app's targets, unless it is, and gives its number. */
bool policy_keys_add_outsider(struct reader *reader, const yaml_node_t *node, const char *name,
                              size_t *index);
