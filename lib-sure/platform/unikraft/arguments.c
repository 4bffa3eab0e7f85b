/* Reads what the agent says at boot: the names for main, the environment and the clock's rate. */
#include "abi/unikraft.h"
#include "platform/unikraft/unikraft.h"

#include <stdlib.h>
#include <string.h>
#include <uk/assert.h>
#include <uk/plat/memory.h>

/* The agent looks for these bytes in the image. */
static const volatile struct unikraft_stamp stamp = UNIKRAFT_STAMP;

static struct unikraft_arguments *find_arguments(void)
{
    struct ukplat_memregion_desc *module;
    struct unikraft_stamp own = stamp;
    if (ukplat_memregion_find_initrd0(&module) < 0 ||
        module->len < sizeof(struct unikraft_arguments) ||
        memcmp((char *)module->vbase + module->pg_off, &own, sizeof own) != 0)
        UK_CRASH("this image is a SURE function: name it under `unikraft:` in a sure.yaml\n");
    return (struct unikraft_arguments *)(module->vbase + module->pg_off);
}

uint64_t arguments_read(int *argc, char ***argv)
{
    struct unikraft_arguments *arguments = find_arguments();
    char **names = calloc(arguments->name_count + 1, sizeof *names);
    if (!names)
        UK_CRASH("no memory for the names\n");
    char *text = arguments->strings;
    for (uint32_t i = 0; i < arguments->name_count; i++, text += strlen(text) + 1)
        names[i] = text;
    for (uint32_t i = 0; i < arguments->env_count; i++, text += strlen(text) + 1)
        if (putenv(text) != 0)
            UK_CRASH("no memory for the environment\n");
    *argc = (int)arguments->name_count;
    *argv = names;
    return arguments->ticks_per_ms;
}
