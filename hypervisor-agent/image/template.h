/*
 * Pairs a function's image with this node's kernel and runtime, and lays out the memory that each
 * of its instances starts with. A back end only has to map that and enter GUEST_ENTRY.
 */
#pragma once

#include "abi/guest.h"
#include "app/app.h"
#include "image/executable.h"

/*
 * RAM starts at GUEST_RAM_PHYSICAL: zeros, then the file, mapped copy-on-write, and zeros again.
 * The first zeros and the start of the file are the base: the runtime and its page tables, which
 * are the same in all templates of one runtime.
 */
struct template_shape {
    uint64_t zero_size, file_size, ram_size;
    uint64_t base_size;                /* in the file */
    uint64_t base_view, runtime_entry; /* CR3 and RIP for abi/rehearsal.h */
    uint64_t first_view;               /* CR3 */
    uint64_t syscall_entry;
    bool use_keys;
};

/* Offsets from the start of RAM. */
struct ram_range {
    uint64_t start, end;
};

struct template
{
    int file; /* a sealed memfd */
    struct template_shape shape;
    struct ram_range
        own; /* all that the function can write: the end of the file, and all after it */
};

extern const char *const template_gate_names[];

/* Returns NULL, or why the function cannot run. */
const char *template_create(struct template *template, const struct elf *runtime,
                            const struct elf *image, enum guest_gate gate, const struct app *app,
                            const struct app_function *function);
/* A template with only the base, and nothing of the function. Returns 0 or -errno. */
int template_copy_base(struct template *base, const struct template *template);
/* Where an address of the function's lies in RAM; or 0, if that is outside `own`. */
uint64_t template_locate(const struct template *template, uint64_t address);
