/* Deploys apps again whenever a file in their folders is saved. */
#pragma once

#include "cli/command.h"

/* Notes changes from now on. If it cannot, says why and returns false. */
bool watch_open(struct words folders);
/* Returns only if watching fails. */
void watch_run(struct words folders, bool passing);
