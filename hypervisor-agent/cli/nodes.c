/* sure nodes, drain and place */
#include "app/name.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/control.h"
#include "cli/deploy.h"
#include "cli/table.h"

#include <stdint.h>
#include <stdlib.h>

static bool as_json, wants_undo, wants_reset;

/* Takes the list over. */
static json_t *joined(json_t *names)
{
    json_t *text = json_string(json_array_size(names) ? "" : "-"), *name;
    size_t i;
    json_array_foreach (names, i, name) {
        json_t *longer =
            json_sprintf("%s%s%s", json_string_value(text), i ? "," : "", json_string_value(name));
        json_decref(text);
        text = longer;
    }
    json_decref(names);
    return text;
}

static int run_nodes(struct words operands)
{
    (void)operands;
    static const struct table_column columns[] = {
        {.key = "node", .heading = "NODE"},
        {.key = "state", .heading = "STATE"},
        {.key = "address", .heading = "ADDRESS"},
        {.key = "port", .heading = "PORT"},
        {.key = "cores", .heading = "CORES"},
        {"memory", "GIB", 1 << 30, 1},
        {.key = "functions", .heading = "FUNCTIONS"},
        {.key = "stores", .heading = "STORES"},
        {0},
    };
    json_t *rows = control_ask(json_pack("{ss}", "command", "nodes")), *row;
    if (!rows)
        return EXIT_FAILURE;
    if (as_json) {
        table_print_json(rows);
    } else {
        size_t i;
        json_array_foreach (rows, i, row)
            json_object_set_new(row, "stores", joined(json_incref(json_object_get(row, "stores"))));
        table_print(stdout, columns, rows);
    }
    json_decref(rows);
    return EXIT_SUCCESS;
}

static int run_drain(struct words operands)
{
    const char *node = operands.items[0];
    if (!name_check(&name_of_app, "node", node))
        return COMMAND_EXIT_USAGE;
    if (!control_ask(json_pack("{ss ss sb}", "command", "drain", "node", node, "undo", wants_undo)))
        return EXIT_FAILURE;
    printf("%s: %s\n", node,
           wants_undo ? "takes functions again"
                      : "its functions are moving; 'sure ps' shows what is left");
    return EXIT_SUCCESS;
}

static int run_place(struct words operands)
{
    const char *app, *function;
    bool ok =
        name_split(operands.items[0], &app, &function) &&
        (!wants_reset || operands.count == 1 || text_complain("give nodes or --reset, not both"));
    json_t *nodes = json_array();
    for (size_t i = 1; ok && i < operands.count; i++)
        ok = name_check(&name_of_app, "node", operands.items[i]) &&
             !json_array_append_new(nodes, json_string(operands.items[i]));
    if (!ok)
        return COMMAND_EXIT_USAGE;
    json_t *change = json_pack("{ss ss ss so}", "command", "place", "app", app, "function",
                               function, "nodes", nodes);
    if ((wants_reset || operands.count > 1) && !deploy_announce(control_ask(change)))
        return EXIT_FAILURE;
    json_t *now = control_ask(
        json_pack("{ss ss ss}", "command", "function", "app", app, "function", function));
    if (!now)
        return EXIT_FAILURE;
    printf("%s/%s: on %s\n", app, function,
           json_string_value(joined(json_incref(json_object_get(now, "nodes")))));
    return EXIT_SUCCESS;
}

static const struct command_option nodes_options[] = {
    {"json", NULL, "print an array of objects instead of a table", .flag = &as_json},
    {0},
};

const struct command command_nodes = {
    .name = "nodes",
    .operands = "",
    .summary = "List the nodes of the cluster",
    .options = nodes_options,
    .run = run_nodes,
};

static const struct command_option drain_options[] = {
    {"undo", NULL, "let it take functions again", .flag = &wants_undo},
    {0},
};

const struct command command_drain = {
    .name = "drain",
    .operands = "NODE",
    .summary = "Move all functions off a node",
    .min_operands = 1,
    .max_operands = 1,
    .options = drain_options,
    .run = run_drain,
};

static const struct command_option place_options[] = {
    {"reset", NULL, "leave it to the cluster again", .flag = &wants_reset},
    {0},
};

const struct command command_place = {
    .name = "place",
    .operands = "APP/FUNCTION [NODE...]",
    .summary = "Show or choose the nodes that a function runs on",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .options = place_options,
    .run = run_place,
};
