/* The keeper's own parts. Those that return no error say why and exit. */
#pragma once

#include "libvirt/keeper.h"

#include <libvirt/libvirt.h>
#include <stdbool.h>
#include <sys/types.h>

#define FOLDER_FIRMWARE "firmware.bin"
#define FOLDER_SOCKET "ivshmem"

struct order {
    const char *type, *name, *folder, *memory_mib;
    char *const *qemu_words;
};

/*
 * A session's daemon confines nothing, so its QEMU goes through sure-jail. The system's has its own
 * means, which would refuse that program, and it can choose QEMU's user.
 */
struct confinement {
    char *emulator;
    bool chooses_user;
    uid_t user;
    gid_t group;
};

/* confinement.c: the caller frees the emulator. */
struct confinement confinement_under(virConnectPtr daemon);

/* definition.c: the domain's XML. The caller frees it. */
char *definition_of(const struct order *order, const struct confinement *confinement);

/* folder.c */

/* With all that QEMU opens by name as it starts. Returns the socket that QEMU will connect to. */
int folder_make(const char *path);
/* Lets another user open what is in it, but not change the folder itself. */
void folder_lend(uid_t user);
/* Also happens at exit. */
void folder_remove(void);
void folder_remove_all(const char *prefix);

/* watch.c */

/* On a thread, hands QEMU's connection to the agent, and kills QEMU if the channel closes. */
void watch_start(int listener);
/* Returns once QEMU has exited. */
void watch_wait(void);
/* The same, but gives up after a few seconds. */
bool watch_ends_soon(void);
/* Whether the agent has closed the channel. */
bool watch_is_dismissed(void);
