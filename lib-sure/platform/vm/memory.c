/*
 * The page tables that change: the runtime's map of the pool, and the function's window on it.
 *
 * A buffer is shown and hidden by one entry for each 2 MiB. Where it ends inside a step, that entry
 * leads to the step's own table of 4 KiB pages, which stays filled while the buffer is hidden:
 * that saves the writes, and lets a hypervisor that shadows page tables keep its copy.
 */
#include "platform/vm/vm.h"

static volatile struct guest_tables *const tables = (struct guest_tables *)GUEST_TABLES;
static uint16_t tail_pages[SURE_STEPS + 1];
static bool tlb_is_stale;

void platform_reach(size_t offset, size_t size)
{
    for (size_t chunk = offset & ~(GUEST_CHUNK - 1UL); chunk < offset + size;
         chunk += GUEST_CHUNK) {
        if (tables->pool[chunk / SURE_STEP])
            continue;
        for (size_t step = chunk; step < chunk + GUEST_CHUNK; step += SURE_STEP)
            tables->pool[step / SURE_STEP] =
                (GUEST_POOL_PHYSICAL + step) | PTE_DATA | PTE_LARGE | PTE_RUNTIME_KEY;
        (void)*(volatile char *)(GUEST_POOL + chunk);
    }
}

static uint64_t tail_table(uint32_t step, uint64_t physical, uint32_t pages)
{
    for (uint32_t page = tail_pages[step]; page < pages; page++)
        tables->tails[step][page] = (physical + page * SURE_PAGE) | PTE_DATA;
    for (uint32_t page = pages; page < tail_pages[step]; page++)
        tables->tails[step][page] = 0;
    tail_pages[step] = pages;
    return vm_boot->tables_physical + ((uint64_t)tables->tails[step] - GUEST_TABLES);
}

uint64_t platform_show(struct pool_span buffer, size_t size)
{
    if (vm_boot->gate == GUEST_GATE_NONE)
        return GUEST_POOL + pool_offset(buffer);

    uint64_t physical = GUEST_POOL_PHYSICAL + pool_offset(buffer);
    size_t pages = (size + SURE_PAGE - 1) / SURE_PAGE;
    for (uint32_t step = buffer.first; step < buffer.first + buffer.count; step++) {
        if (pages >= PTES_PER_TABLE)
            tables->window[step] = physical | PTE_DATA | PTE_LARGE;
        else
            tables->window[step] = tail_table(step, physical, pages) | PTE_TABLE;
        physical += SURE_STEP;
        pages -= PTES_PER_TABLE;
    }
    return GUEST_WINDOW + buffer.first * SURE_STEP;
}

uint64_t platform_show_console(size_t offset)
{
    if (vm_boot->gate == GUEST_GATE_NONE)
        return GUEST_POOL + offset;
    tables->window[SURE_STEPS] =
        tail_table(SURE_STEPS, GUEST_POOL_PHYSICAL + offset, SURE_CONSOLE_SIZE / SURE_PAGE) |
        PTE_TABLE;
    return GUEST_WINDOW + SURE_STEPS * SURE_STEP;
}

void platform_hide(struct pool_span buffer)
{
    if (vm_boot->gate == GUEST_GATE_NONE)
        return;
    for (uint32_t step = buffer.first; step < buffer.first + buffer.count; step++)
        tables->window[step] = 0;
    tlb_is_stale = true;
}

/* One flush for the whole batch. The paging gate has one anyway, as it switches views. */
__attribute__((used)) void mpk_gate_body(uint64_t batch)
{
    runtime_gate(batch);
    if (tlb_is_stale) {
        tlb_is_stale = false;
        flush_tlb();
    }
}
