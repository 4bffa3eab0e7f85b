#include "cli/command.h"

#include "app/text.h"
#include "cli/state.h"

#include <string.h>

const struct command *const command_all[] = {
    &command_new,      //
    &command_build,    //
    &command_up,       //
    &command_serve,    //
    &command_deploy,   //
    &command_rollback, //
    &command_rm,       //
    &command_secret,   //
    &command_scale,    //
    &command_ps,       //
    &command_top,      //
    &command_logs,     //
    &command_invoke,   //
    &command_inspect,  //
    &command_nodes,    //
    &command_drain,    //
    &command_place,    //
    &command_backup,   //
    &command_restore,  //
    &command_doctor,   //
    &command_help,     //
    NULL,
};

bool command_wants_help;

static const struct command_option common_options[] = {
    {"state", "DIR", "the node's folder (default $SURE_STATE, or $XDG_STATE_HOME/sure)",
     .text = &state_option},
    {"help", NULL, "show this text", .flag = &command_wants_help},
};

const struct command *command_find(const char *name)
{
    struct text_nearest nearest = {.typed = name};
    for (const struct command *const *command = command_all; *command; command++) {
        if (!strcmp((*command)->name, name))
            return *command;
        text_offer(&nearest, (*command)->name);
    }
    text_complain("unknown command " TEXT_QUOTED "; the nearest is '%s' (see 'sure help')", name,
                  nearest.best);
    return NULL;
}

const struct command_option *command_option(const struct command *command, size_t index)
{
    for (size_t table = 0; command && table <= COMMAND_MAX_SHARED; table++) {
        const struct command_option *own =
            table < COMMAND_MAX_SHARED ? command->shared[table] : command->options;
        for (; own && own->name; own++)
            if (!index--)
                return own;
    }
    return index < sizeof common_options / sizeof *common_options ? &common_options[index] : NULL;
}
