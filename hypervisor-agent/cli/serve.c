/* sure serve */
#include "cli/app_options.h"
#include "cli/cluster_options.h"
#include "cli/node_options.h"

static int run(struct words operands)
{
    (void)operands;
    int status =
        cluster_options_read(&node_chosen.cluster) ? node_options_open() : COMMAND_EXIT_USAGE;
    return status ? status : node_run(&node_chosen, NULL);
}

const struct command command_serve = {
    .name = "serve",
    .operands = "",
    .summary = "Run a node with all that has been deployed to it",
    .shared = {node_options, app_cap_options, cluster_options},
    .run = run,
};
