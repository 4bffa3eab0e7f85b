/* The keys that say who may call whom. Rows of schema_of_function. */
#pragma once

#include "app/schema.h"

bool policy_keys_read_calls(struct reader *reader, yaml_node_t *list);
bool policy_keys_read_accepts(struct reader *reader, yaml_node_t *list);
/* After `calls`, to which it adds the store. */
bool policy_keys_read_store(struct reader *reader, yaml_node_t *value);
