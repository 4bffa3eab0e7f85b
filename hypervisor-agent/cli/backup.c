/* sure backup and restore */
#include "cli/command.h"
#include "cli/state.h"
#include "state/copy.h"

#include <stdio.h>
#include <stdlib.h>

static int run_backup(struct words operands)
{
    return copy_state(state_path(), operands.items[0]) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int run_restore(struct words operands)
{
    if (state_lock() < 0 || !copy_state(operands.items[0], state_path()))
        return EXIT_FAILURE;
    puts("Restored. Start the node with: sure serve");
    return EXIT_SUCCESS;
}

const struct command command_backup = {
    .name = "backup",
    .operands = "FOLDER",
    .summary = "Copy a node's apps, secrets and stores into a new folder",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_backup,
};

const struct command command_restore = {
    .name = "restore",
    .operands = "FOLDER",
    .summary = "Fill an empty state folder from a backup",
    .min_operands = 1,
    .max_operands = 1,
    .run = run_restore,
};
