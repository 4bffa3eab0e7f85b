/* The keys of a function that set its sidecar up. */
#pragma once

#include "app/schema.h"

bool sidecar_keys_read_rate(struct reader *reader, yaml_node_t *value);
/* After `rate`. */
bool sidecar_keys_read_burst(struct reader *reader, yaml_node_t *value);
bool sidecar_keys_read_access_log(struct reader *reader, yaml_node_t *value);
bool sidecar_keys_read_filters(struct reader *reader, yaml_node_t *mapping);
