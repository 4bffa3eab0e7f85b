/* The options of a node, which `up` and `serve` share. */
#pragma once

#include "cli/command.h"
#include "node/node.h"

extern const struct command_option node_options[];
extern struct node_options node_chosen;

/* Takes the state folder and checks the machine. Returns 0, or an exit status after saying why. */
int node_options_open(void);
/* Splits the HOST:PORT of an option, or says what is wrong with it. */
bool node_options_read_address(const char *option, const char *address, const char **host,
                               const char **port);
