#include "platform/unikraft/pages.h"

#include <uk/alloc.h>

#define TOP_SHIFT 39
#define LEVEL_BITS 9

static uint64_t *top_table(void)
{
    uint64_t cr3;
    __asm__ volatile("mov %%cr3, %0" : "=r"(cr3));
    return (uint64_t *)(cr3 & PTE_ADDRESS);
}

static uint64_t *table_below(uint64_t *entry)
{
    if (*entry & PTE_PRESENT && !(*entry & PTE_LARGE)) {
        /* Even in ring 0, a key counts only where every level allows ring 3. */
        *entry |= PTE_USER;
        return (uint64_t *)(*entry & PTE_ADDRESS);
    }
    uint64_t *table = uk_palloc(uk_alloc_get_default(), 1);
    if (!table)
        return NULL;
    for (size_t i = 0; i < PTES_PER_TABLE; i++)
        table[i] = *entry ? (*entry & ~PTE_LARGE) + i * SURE_PAGE : 0;
    /* This very code may lie in the page that is being split. */
    __atomic_store_n(entry, (uint64_t)table | PTE_TABLE, __ATOMIC_RELEASE);
    return table;
}

uint64_t *pages_entry(uint64_t address, enum pages_size size)
{
    uint64_t *table = top_table();
    for (unsigned shift = TOP_SHIFT; table; shift -= LEVEL_BITS) {
        uint64_t *entry = &table[(address >> shift) % PTES_PER_TABLE];
        if (shift == size)
            return entry;
        table = table_below(entry);
    }
    return NULL;
}

bool pages_map(uint64_t address, size_t size, uint64_t entry)
{
    for (size_t done = 0; done < size; done += SURE_PAGE) {
        uint64_t *slot = pages_entry(address + done, PAGES_4K);
        if (!slot)
            return false;
        *slot = entry + done;
        __asm__ volatile("invlpg (%0)" : : "r"(address + done) : "memory");
    }
    return true;
}
