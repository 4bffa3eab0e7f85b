/* A function that brings its own kernel and runtime: a Unikraft image that holds lib-sure. */
#pragma once

#include "app/app.h"
#include "image/executable.h"

struct qemu_command;

enum { UNIKRAFT_KERNEL, UNIKRAFT_ARGUMENTS, UNIKRAFT_FILE_COUNT };

/* Copies in memory, so that what boots is what was checked. */
struct unikraft {
    int files[UNIKRAFT_FILE_COUNT];
    uint64_t memory_mib;
};

/* These return NULL, or why the image will not do. */

/* Needs only the file's bytes. Sets *size to the memory that the image takes once loaded. */
const char *unikraft_check(const struct elf *image, uint64_t *size);
const char *unikraft_load(struct unikraft *unikraft, const struct app *app,
                          const struct app_function *function);

/* Adds what boots it, for a QEMU that inherits `files` as `first_fd` and onwards. */
void unikraft_add_boot(struct qemu_command *command, const struct unikraft *unikraft, int first_fd);
