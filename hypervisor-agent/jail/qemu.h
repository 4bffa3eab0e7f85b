/* The parts of sure-jail. */
#pragma once

#include "jail/jail.h"

#include <stdint.h>

/* qemu_files.c */

/* For root, whose /dev/kvm may be closed to the user that it is about to become. */
void jail_make_own_kvm_node(void);
/* Leaves only the program (if not -1), the system's libraries and firmware, and perhaps KVM. */
void jail_restrict_files(int program, bool uses_kvm);

/* qemu_rules.c: leaves execveat only to a caller that gives the key as a sixth argument. */
void jail_filter_qemu(uint64_t exec_key);
