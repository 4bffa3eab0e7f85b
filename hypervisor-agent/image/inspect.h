/*
 * Binary inspection. Code that holds the bytes of wrpkru anywhere, even inside another instruction,
 * could jump there and take the runtime's rights. No other instruction can: PKRU stays out of XCR0,
 * so xrstor does not load it.
 */
#pragma once

#include "image/executable.h"

/* The lowest address from `from` on where those bytes would be executable, or 0. */
uint64_t inspect_find_wrpkru(const struct elf *elf, uint64_t from);

/* Whether the runtime holds them just twice, and only in its gate. */
bool inspect_runtime(const struct elf *runtime);

/* The name of the function around an address and the offset into it, or NULL. */
const char *inspect_symbol(const struct elf *elf, uint64_t address, uint64_t *offset);
