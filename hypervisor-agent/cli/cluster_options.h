/* The options that make `serve` a member of a cluster. */
#pragma once

#include "cli/command.h"
#include "node/node.h"

extern const struct command_option cluster_options[];

/* If they make no sense, says why and returns false. */
bool cluster_options_read(struct node_cluster *cluster);
