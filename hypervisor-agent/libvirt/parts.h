/* The keeper's own parts. Those that return no error say why and exit. */
#pragma once

#include "libvirt/keeper.h"

#include <libvirt/libvirt.h>
#include <stdbool.h>

#define FOLDER_FIRMWARE "firmware.bin"
#define FOLDER_SOCKET "ivshmem"

struct order {
    const char *type, *name, *folder, *memory_mib;
    char *const *qemu_words;
};

/* definition.c: the domain's XML. The caller frees it. */
char *definition_of(const struct order *order, bool can_choose_user);

/* folder.c */

/* With all that QEMU opens by name as it starts. Returns the socket that QEMU will connect to. */
int folder_make(const char *path);
/* Also happens at exit. */
void folder_remove(void);
void folder_remove_all(const char *prefix);

/* watch.c */

/* On a thread, hands QEMU's connection to the agent, and kills QEMU if the channel closes. */
void watch_start(int listener);
/* Returns once QEMU has exited. */
void watch_wait(void);
/* Whether the agent has closed the channel. */
bool watch_is_dismissed(void);
