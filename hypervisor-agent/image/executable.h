/* Reads a static x86-64 executable that may be anyone's. */
#pragma once

#include "abi/gate.h"

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

#undef EV_NONE /* libev has one too */

#define ELF_MAX_SEGMENTS 16

/* The segments lie inside the file, in order, on pages of their own. None is both W and X. */
struct elf {
    char *bytes; /* a private copy */
    size_t size;
    Elf64_Ehdr header;
    Elf64_Phdr segments[ELF_MAX_SEGMENTS];
    size_t segment_count;
    bool has_note;
    struct sure_note note;
};

/* These return NULL, or why the file will not do. */

const char *elf_read(struct elf *elf, const char *path);
/* Sets only `elf->bytes` and `elf->size`. */
const char *elf_read_bytes(struct elf *elf, const char *path);
/* Takes over `elf->bytes` and `elf->size` as they are set. */
const char *elf_parse(struct elf *elf);
/* Whether it is an image: a function for this ABI that keeps to its own addresses. */
const char *elf_check_function(const struct elf *elf);
/* Both of those. */
const char *elf_read_function(struct elf *elf, const char *path);

bool elf_holds(const struct elf *elf, uint64_t offset, uint64_t size);
void elf_free(struct elf *elf);
