/* sure help */
#include "cli/command.h"

#include <stdio.h>
#include <stdlib.h>

#define HELP_COLUMN 30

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
    puts("\nTo start: sure new hello && sure up hello");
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
    for (size_t i = 0; (option = command_option(command, i)); i++)
        print_row("--", option->name, option->placeholder, option->help);
}

static int run(struct words operands)
{
    const struct command *command = NULL;
    if (operands.count && !(command = command_find(operands.items[0])))
        return COMMAND_EXIT_USAGE;
    command_print_help(command);
    return EXIT_SUCCESS;
}

const struct command command_help = {
    .name = "help",
    .operands = "[COMMAND]",
    .summary = "List the commands, or the options of one",
    .max_operands = 1,
    .run = run,
};
