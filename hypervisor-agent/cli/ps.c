/* sure ps */
#include "cli/command.h"
#include "cli/control.h"
#include "host/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static bool as_json;

static const struct {
    const char *key, *heading;
} columns[] = {
    {"app", "APP"},     {"function", "FUNCTION"}, {"version", "VERSION"},
    {"pid", "PID"},     {"state", "STATE"},       {"vmm", "VMM"},
    {"gate", "GATE"},   {"domain", "DOMAIN"},     {"requests", "REQUESTS"},
    {"calls", "CALLS"}, {"errors", "ERRORS"},
};
#define COLUMN_COUNT (sizeof columns / sizeof *columns)

/* Row 0 holds the headings. The caller frees the text. */
static char *cell(const json_t *instances, size_t row, size_t column)
{
    if (!row)
        return host_format("%s", columns[column].heading);
    const json_t *value = json_object_get(json_array_get(instances, row - 1), columns[column].key);
    if (json_is_integer(value))
        return host_format("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return host_format("%s", json_is_string(value) ? json_string_value(value) : "-");
}

static void print_table(const json_t *instances)
{
    size_t rows = json_array_size(instances) + 1;
    int widths[COLUMN_COUNT] = {0};
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < COLUMN_COUNT; column++) {
            char *text = cell(instances, row, column);
            widths[column] = MAX(widths[column], (int)strlen(text));
            free(text);
        }
    }
    for (size_t row = 0; row < rows; row++) {
        for (size_t column = 0; column < COLUMN_COUNT; column++) {
            char *text = cell(instances, row, column);
            if (column + 1 < COLUMN_COUNT)
                printf("%-*s  ", widths[column], text);
            else
                puts(text);
            free(text);
        }
    }
}

static int run(struct words operands)
{
    (void)operands;
    json_t *instances = control_ask(json_pack("{ss}", "command", "ps"));
    if (!instances)
        return EXIT_FAILURE;
    if (as_json) {
        json_dumpf(instances, stdout, JSON_INDENT(2));
        putchar('\n');
    } else {
        print_table(instances);
    }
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
