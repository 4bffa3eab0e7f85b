/* Builds x86-64 page tables that will lie in a guest's memory, one after another, from `base`. */
#pragma once

#include "abi/guest.h"

#include <stddef.h>

struct tables {
    uint64_t base;
    uint64_t (*pages)[PTES_PER_TABLE];
    size_t count, capacity;
};

/* An entry's level, as the number of address bits below it. */
enum table_level { LEVEL_4K = 12, LEVEL_2M = 21, LEVEL_1G = 30, LEVEL_SLOT = 39 };
#define LEVEL_STEP (LEVEL_2M - LEVEL_4K)

/* Returns the physical address of a new, empty table. */
uint64_t tables_add(struct tables *tables);
/* The entry for an address, after adding the tables above it. It lasts until the next call. */
uint64_t *tables_entry(struct tables *tables, uint64_t root, uint64_t address,
                       enum table_level level);
/* Fills the entries for a range with `first`, and the physical addresses that follow it. */
void tables_map(struct tables *tables, uint64_t root, uint64_t address, uint64_t size,
                uint64_t first);
