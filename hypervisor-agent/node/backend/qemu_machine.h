/* How QEMU runs a guest, whether the agent starts it or libvirt does. */
#pragma once

#include "jail/jail.h"
#include "node/backend/backend.h"

#define QEMU_MAX_WORDS 64

struct qemu_command {
    char *words[QEMU_MAX_WORDS + 1];
    size_t count;
};

/*
 * Checks that QEMU is there, and settles --accel. `needs_keys` is for a guest that does whatever
 * --gate says. On failure, says why and returns false.
 */
bool qemu_choose_accel(const struct node_options *options, bool needs_keys, bool *emulated,
                       bool *has_keys);

/* Adds an option and, unless the format is NULL, its value. */
void qemu_add(struct qemu_command *command, const char *option, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void qemu_free(struct qemu_command *command);

/* The RAM that a template needs, in MiB. */
uint64_t qemu_memory_mib(const struct template *template);
/* Adds the firmware's parameters, and the template, which QEMU can open at `template_path`. */
void qemu_add_template(struct qemu_command *command, const struct template *template,
                       const char *template_path);
/* Adds the devices, given a chardev named "pool" that leads to the ivshmem server. */
void qemu_add_devices(struct qemu_command *command);
/* Adds only the one of them that libvirt has no words for. */
void qemu_add_exit_device(struct qemu_command *command);
