/* Adds the runtime's addresses to Unikraft's page tables. */
#include "platform/unikraft/pages.h"
#include "platform/unikraft/unikraft.h"

#include <string.h>
#include <uk/assert.h>
#include <uk/plat/memory.h>

#define NO_MEMORY "lib-sure has no memory for its page tables\n"

static struct unikraft_memory *memory;

void layout_reserve(void)
{
    memory = ukplat_memregion_alloc(sizeof *memory, UKPLAT_MEMRT_KERNEL,
                                    UKPLAT_MEMRF_READ | UKPLAT_MEMRF_WRITE);
    if (!memory)
        UK_CRASH(NO_MEMORY);
    /* Past what the boot loader wrote, QEMU's RAM is zeros, and takes no memory until touched. */
    memset(memory, 0, offsetof(struct guest_tables, tails));
    memory->boot = (struct guest_boot){.gate = GUEST_GATE_MPK, .tables_physical = (uint64_t)memory};
}

static void map_keyed(uint64_t address, uint64_t physical, size_t size)
{
    if (!pages_map(address, size, physical | PTE_DATA | PTE_RUNTIME_KEY))
        UK_CRASH(NO_MEMORY);
}

static void protect(const void *start, size_t size)
{
    map_keyed((uint64_t)start, (uint64_t)start, size);
}

/* Unikraft's own view of the same pages must not be a way round the key. */
static void map_both_views(uint64_t address, uint64_t physical, size_t size)
{
    map_keyed(address, physical, size);
    protect((void *)physical, size);
}

/* Hangs in one of the runtime's own arrays of 2 MiB entries. */
static void map_changing_table(uint64_t address, const uint64_t *table)
{
    for (uint64_t done = 0; done < SURE_POOL_SIZE; done += SURE_GIB, table += PTES_PER_TABLE) {
        uint64_t *entry = pages_entry(address + done, PAGES_1G);
        if (!entry)
            UK_CRASH(NO_MEMORY);
        *entry = (uint64_t)table | PTE_TABLE;
    }
}

void layout_map(void)
{
    protect(sure_runtime_data, sure_runtime_data_end - sure_runtime_data);
    protect(sure_runtime_bss, sure_runtime_bss_end - sure_runtime_bss);
    map_both_views(GUEST_TABLES, (uint64_t)&memory->tables, sizeof memory->tables);
    map_both_views(GUEST_BOOT, (uint64_t)&memory->boot, SURE_PAGE);
    map_both_views(GUEST_APIC, GUEST_APIC_PHYSICAL, SURE_PAGE);
    map_both_views(GUEST_DEVICE, GUEST_DEVICE_PHYSICAL, SURE_PAGE);
    map_changing_table(GUEST_POOL, memory->tables.pool);
    map_changing_table(GUEST_WINDOW, memory->tables.window);
}
