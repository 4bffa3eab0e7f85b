/* The part of runtime/platform.h that platform/vm cannot provide in ring 0. Runtime code. */
#include "platform/unikraft/unikraft.h"
#include "platform/vm/vm.h"

#define APIC_EOI (GUEST_APIC + 0xb0)

alignas(16) char runtime_stack[MPK_STACK_SIZE];

void unikraft_runtime_start(uint32_t seat, uint64_t ticks_per_ms, struct sure_info *info)
{
    device_start();
    runtime_start((char *)GUEST_POOL, seat, ticks_per_ms, info);
    mpk_gate_leave();
}

static bool overlaps(uint64_t address, size_t size, const char *start, const char *end)
{
    return address < (uint64_t)end && address + size > (uint64_t)start;
}

/* Here the runtime's own memory lies among the function's, as does a view of the devices. */
bool platform_is_function_memory(uint64_t address, size_t size)
{
    const char *memory = (const char *)vm_boot->tables_physical;
    return address < GUEST_FUNCTION_END && size <= GUEST_FUNCTION_END - address &&
           !overlaps(address, size, sure_runtime_data, sure_runtime_data_end) &&
           !overlaps(address, size, sure_runtime_bss, sure_runtime_bss_end) &&
           !overlaps(address, size, memory, memory + sizeof(struct unikraft_memory)) &&
           !overlaps(address, size, (char *)GUEST_DEVICE_PHYSICAL, (char *)GUEST_RAM_PHYSICAL);
}

void flush_tlb(void)
{
    __asm__ volatile("mov %%cr3, %%rax; mov %%rax, %%cr3" : : : "rax", "memory");
}

/* Interrupts are off in the gate, so one that came since the last look at the rings ends this. */
void platform_sleep(void)
{
    /* For the last wake-up: Unikraft's handler acknowledges only the PIC. */
    *(volatile uint32_t *)APIC_EOI = 0;
    __asm__ volatile("sti; hlt; cli" : : : "memory");
}

void unikraft_power_off(void)
{
    for (;;)
        __asm__ volatile("cli; outb %%al, %0; hlt" : : "N"(GUEST_EXIT_PORT) : "memory");
}

void platform_halt(void)
{
    unikraft_power_off();
}
