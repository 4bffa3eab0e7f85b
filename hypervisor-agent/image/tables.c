#include "image/tables.h"

#include "host/host.h"

#include <stdlib.h>
#include <string.h>

uint64_t tables_add(struct tables *tables)
{
    if (tables->count == tables->capacity) {
        tables->capacity = tables->capacity ? 2 * tables->capacity : 64;
        void *pages = host_calloc(tables->capacity, SURE_PAGE);
        if (tables->count)
            memcpy(pages, tables->pages, tables->count * SURE_PAGE);
        free(tables->pages);
        tables->pages = pages;
    }
    return tables->base + tables->count++ * SURE_PAGE;
}

static uint64_t *slot(struct tables *tables, uint64_t table, uint64_t address, unsigned level)
{
    return &tables->pages[(table - tables->base) / SURE_PAGE][(address >> level) % PTES_PER_TABLE];
}

uint64_t *tables_entry(struct tables *tables, uint64_t root, uint64_t address,
                       enum table_level level)
{
    uint64_t table = root;
    for (unsigned above = LEVEL_SLOT; above > level; above -= LEVEL_STEP) {
        if (!*slot(tables, table, address, above)) {
            uint64_t added = tables_add(tables);
            *slot(tables, table, address, above) = added | PTE_TABLE;
        }
        table = *slot(tables, table, address, above) & PTE_ADDRESS;
    }
    return slot(tables, table, address, level);
}

void tables_map(struct tables *tables, uint64_t root, uint64_t address, uint64_t size,
                uint64_t first)
{
    enum table_level level = first & PTE_LARGE ? LEVEL_2M : LEVEL_4K;
    for (uint64_t done = 0; done < size; done += 1UL << level)
        *tables_entry(tables, root, address + done, level) = first + done;
}
