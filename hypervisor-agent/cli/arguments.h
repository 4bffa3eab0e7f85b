/* The command line, read by the commands' tables. */
#pragma once

#include "cli/command.h"

struct arguments {
    const struct command *command; /* NULL if none was named */
    struct words operands;
};

/* Stores each option where its table says. On failure says why on standard error. */
bool arguments_parse(struct arguments *arguments, int argc, char **argv);
