/* The sure command. docs/command.md is the reference. */
#include "app/text.h"
#include "cli/arguments.h"
#include "cli/version.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int main(int argc, char **argv)
{
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, we would never hear of an exit */
    static struct arguments arguments;
    bool wants_version = argc == 2 && !strcmp(argv[1], "--version");
    if (!wants_version && !arguments_parse(&arguments, argc, argv))
        return COMMAND_EXIT_USAGE;

    int status = EXIT_SUCCESS;
    if (wants_version)
        puts("sure " SURE_VERSION);
    else if (command_wants_help || !arguments.command)
        command_print_help(arguments.command);
    else
        status = arguments.command->run(arguments.operands);

    if (fflush(stdout) || ferror(stdout)) {
        text_complain("cannot write to standard output: %s", strerror(errno));
        return EXIT_FAILURE;
    }
    return status;
}
