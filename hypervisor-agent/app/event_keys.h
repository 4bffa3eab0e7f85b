/* An app's `export`, and a function's `topics` and `schedule`. */
#pragma once

#include "app/schema.h"

bool event_keys_read_export(struct reader *reader, yaml_node_t *value);
bool event_keys_read_topics(struct reader *reader, yaml_node_t *list);
bool event_keys_read_schedule(struct reader *reader, yaml_node_t *value);
