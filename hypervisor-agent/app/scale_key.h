/* A function's `scale`. */
#pragma once

#include "app/schema.h"

bool scale_key_read(struct reader *reader, yaml_node_t *value);
