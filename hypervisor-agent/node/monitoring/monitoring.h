/* Starts and stops what --metrics and --otlp ask for. */
#pragma once

#include "node/node.h"

/* Says why it fails. */
bool monitoring_open(const struct node_monitoring *options);
void monitoring_close(void);
