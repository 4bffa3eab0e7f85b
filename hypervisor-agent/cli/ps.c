/* sure ps */
#include "cli/command.h"
#include "cli/control.h"
#include "cli/table.h"

#include <stdlib.h>

static bool as_json;

static const struct table_column columns[] = {
    {"node", .heading = "NODE"}, /* only in a cluster */
    {"app", .heading = "APP"},           {"function", .heading = "FUNCTION"},
    {"version", .heading = "VERSION"},   {"pid", .heading = "PID"},
    {"state", .heading = "STATE"},       {"vmm", .heading = "VMM"},
    {"gate", .heading = "GATE"},         {"domain", .heading = "DOMAIN"},
    {"requests", .heading = "REQUESTS"}, {"calls", .heading = "CALLS"},
    {"errors", .heading = "ERRORS"},     {0},
};

static int run(struct words operands)
{
    (void)operands;
    json_t *instances = control_ask(json_pack("{ss}", "command", "ps"));
    if (!instances)
        return EXIT_FAILURE;
    if (as_json)
        table_print_json(instances);
    else
        table_print(stdout, columns + !json_object_get(json_array_get(instances, 0), "node"),
                    instances);
    json_decref(instances);
    return EXIT_SUCCESS;
}

static const struct command_option options[] = {
    {"json", NULL, "print an array of objects instead of a table", .flag = &as_json},
    {0},
};

const struct command command_ps = {
    .name = "ps",
    .operands = "",
    .summary = "List the instances of the running node",
    .options = options,
    .run = run,
};
