/* The node's options for traces. */
#pragma once

#include "node/node.h"

/* Either may be NULL. Says what is wrong with them. */
bool monitoring_read_otlp(struct node_monitoring *monitoring, const char *url, const char *sample);
