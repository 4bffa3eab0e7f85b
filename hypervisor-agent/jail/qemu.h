/* The parts of sure-jail. */
#pragma once

#include "jail/jail.h"

#include <stdint.h>

struct qemu_jail {
    bool uses_kvm;
    bool has_libvirt;   /* which talks to QEMU on a socket that it has made */
    const char *folder; /* with the guest's files, if they are not descriptors */
};

/* libvirt.c: rewrites the command, or runs it at once if it is for no guest. */
struct qemu_jail jail_adapt_to_libvirt(char **command);

/* qemu_files.c */

/* For root, whose /dev/kvm may be closed to the user that it is about to become. */
void jail_make_own_kvm_node(void);
/* Leaves only the program (if not -1), the system's libraries and firmware, and what `jail` names.
 */
void jail_restrict_files(const struct qemu_jail *jail, int program);

/* qemu_rules.c: leaves execveat only to a caller that gives the key as a sixth argument. */
void jail_filter_qemu(const struct qemu_jail *jail, uint64_t exec_key);
