/* Edits Unikraft's boot page tables, which map the first 4 GiB one to one. */
#pragma once

#include "abi/guest.h"

#include <stdbool.h>
#include <stddef.h>

enum pages_size { PAGES_4K = 12, PAGES_1G = 30 };

/* The entry for `address`, with tables made or large pages split on the way. NULL without memory.
 */
uint64_t *pages_entry(uint64_t address, enum pages_size size);

/* Maps 4 KiB pages, from the one that `entry` describes onwards. False without memory. */
bool pages_map(uint64_t address, size_t size, uint64_t entry);
