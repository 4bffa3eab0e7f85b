/* The `url` key, which makes a function of an outside service. */
#pragma once

#include "app/schema.h"

bool url_key_read(struct reader *reader, yaml_node_t *value);
bool url_key_read_cloudevents(struct reader *reader, yaml_node_t *value);
/* Refuses the keys of a function that mean nothing without code, or nothing with it. */
bool url_key_check_others(struct reader *reader, yaml_node_t *function);
