/*
 * Pairs a function's image with this node's kernel and runtime, and lays out the memory that each
 * of its instances starts with. A back end only has to map that and enter GUEST_ENTRY.
 */
#pragma once

#include "abi/guest.h"
#include "app/app.h"
#include "image/executable.h"

/* RAM starts at GUEST_RAM_PHYSICAL: zeros first, and then the file, mapped copy-on-write. */
struct template_shape {
    uint64_t zero_size, file_size;
    uint64_t first_view; /* CR3 */
    uint64_t syscall_entry;
    bool use_keys;
};

struct template
{
    int file; /* a sealed memfd */
    struct template_shape shape;
};

extern const char *const template_gate_names[];

/* Returns NULL, or why the function cannot run. */
const char *template_create(struct template *template, const struct elf *runtime,
                            const struct elf *image, enum guest_gate gate, const struct app *app,
                            const struct app_function *function);
