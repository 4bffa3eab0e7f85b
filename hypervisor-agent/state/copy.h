#pragma once

#include <stdbool.h>

/*
 * Copies all that a node keeps, bar its logs, into a folder that is missing or empty. The node may
 * be running. The copy appears whole or not at all. If it fails, says why.
 */
bool copy_state(const char *from, const char *to);
