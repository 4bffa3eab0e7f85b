/* The operator's options for `url:` functions. These return false after saying why. */
#pragma once

#include "cli/command.h"
#include "node/node.h"

bool outbound_read_ranges(struct node_outbound *outbound, struct words texts);
/* `path` may be NULL. */
bool outbound_open_authorities(struct node_outbound *outbound, const char *path);
