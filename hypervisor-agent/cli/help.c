/* sure help */
#include "cli/command.h"
#include "cli/version.h"

#include <jansson.h>
#include <stdio.h>
#include <stdlib.h>

#define HELP_COLUMN 33

static bool as_json;

static void print_row(const char *prefix, const char *name, const char *detail, const char *help)
{
    int width = printf("  %s%s %s", prefix, name, detail ? detail : "");
    printf("%*s%s\n", width < HELP_COLUMN ? HELP_COLUMN - width : 1, "", help);
}

static void print_commands(void)
{
    puts("Usage: sure COMMAND [OPTION...]\n\nRuns functions, each in a virtual machine of its "
         "own.\n");
    for (const struct command *const *command = command_all; *command; command++)
        print_row("", (*command)->name, (*command)->operands, (*command)->summary);
    print_row("--", "version", NULL, "Print the version");
    puts(
        "\nTo start: sure new hello && sure up hello\n"
        "The manual begins at docs/getting-started.md, in the source or in PREFIX/share/doc/sure.");
}

void command_print_help(const struct command *command)
{
    if (!command) {
        print_commands();
        return;
    }
    printf("Usage: sure %s %s%s[OPTION...]\n\n%s\n\n", command->name, command->operands,
           *command->operands ? " " : "", command->summary);
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++) {
        char both[] = {'-', option->letter, ',', ' ', '-', '-', '\0'};
        print_row(option->letter ? both : "--", option->name, option->placeholder, option->help);
    }
}

static json_t *describe(const struct command *command)
{
    json_t *options = json_array();
    const struct command_option *option;
    for (size_t i = 0; (option = command_option(command, i)); i++)
        json_array_append_new(options, json_pack("{ss ss? ss sb}", "name", option->name, "value",
                                                 option->placeholder, "help", option->help,
                                                 "repeats", option->list != NULL));
    return json_pack("{ss ss ss so}", "name", command->name, "operands", command->operands,
                     "summary", command->summary, "options", options);
}

/* The man page and the shells' completions are made from this. */
static void print_json(const struct command *only)
{
    json_t *commands = json_array();
    for (const struct command *const *command = command_all; *command; command++)
        if (!only || *command == only)
            json_array_append_new(commands, describe(*command));
    json_t *all = json_pack("{ss so}", "version", SURE_VERSION, "commands", commands);
    json_dumpf(all, stdout, JSON_INDENT(2));
    putchar('\n');
    json_decref(all);
}

static int run(struct words operands)
{
    const struct command *command = NULL;
    if (operands.count && !(command = command_find(operands.items[0])))
        return COMMAND_EXIT_USAGE;
    if (as_json)
        print_json(command);
    else
        command_print_help(command);
    return EXIT_SUCCESS;
}

static const struct command_option options[] = {
    {"json", NULL, "describe the commands and their options in JSON", .flag = &as_json},
    {0},
};

const struct command command_help = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "List the commands, or the options of one",
    .max_operands = 1,
    .options = options,
    .run = run,
};
