/* An app's `hosts`. */
#pragma once

#include "app/schema.h"

bool hosts_key_read(struct reader *reader, yaml_node_t *list);
