/* A command of `sure`. To add one, give it a file, a line below and a line in command.c. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define COMMAND_EXIT_USAGE 2
#define COMMAND_MAX_SHARED 3

struct words {
    const char **items;
    size_t count;
};

struct command_option {
    const char *name;
    const char *placeholder; /* for its value; NULL for a flag */
    const char *help;
    /* Where it goes: one of these. What `text` holds at the start is the default. */
    bool *flag;
    const char **text;
    struct words *list;
    char letter; /* its short form, or 0 */
};

struct command {
    const char *name;
    const char *operands; /* as the usage line shows them */
    const char *summary;
    size_t min_operands, max_operands;
    const struct command_option *shared[COMMAND_MAX_SHARED]; /* tables like the next */
    const struct command_option *options; /* the last has no name; NULL for none */
    int (*run)(struct words operands);    /* returns the exit status */
};

extern const struct command command_new, command_build, command_up, command_serve, command_deploy,
    command_rollback, command_rm, command_secret, command_scale, command_nodes, command_drain,
    command_place, command_backup, command_restore, command_ps, command_top, command_logs,
    command_invoke, command_inspect, command_doctor, command_help;

/* In the order that help lists them; ends with NULL. */
extern const struct command *const command_all[];

/* NULL, after naming the nearest command on standard error. */
const struct command *command_find(const char *name);

/* The command's own options, then those of every command; NULL past the last. */
const struct command_option *command_option(const struct command *command, size_t index);

extern bool command_wants_help;

/* On standard output. For NULL, lists the commands. */
void command_print_help(const struct command *command);
