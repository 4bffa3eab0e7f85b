/* Boot, in order, and where it leaves the function's memory. */
#include "abi/rehearsal.h"
#include "platform/vm/vm.h"

/* From gates.S. */
void paging_gate(uint64_t batch);
_Noreturn void paging_gate_run(uint64_t entry);
_Noreturn void mpk_gate_run(uint64_t entry);
_Noreturn void no_gate_run(uint64_t entry);
_Noreturn void platform_start(uint32_t seat, uint64_t ticks_per_ms);

static const struct {
    void (*gate)(uint64_t batch);
    void (*run)(uint64_t entry);
} gates[] = {
    [GUEST_GATE_NONE] = {runtime_gate, no_gate_run},
    [GUEST_GATE_PAGING] = {paging_gate, paging_gate_run},
    [GUEST_GATE_MPK] = {mpk_gate, mpk_gate_run},
};

bool platform_is_function_memory(uint64_t address, size_t size)
{
    return address < GUEST_FUNCTION_END && size <= GUEST_FUNCTION_END - address;
}

static _Noreturn void rehearse(void)
{
    for (const uint64_t *next = (const uint64_t *)GUEST_REHEARSAL; *next; next++) {
        if (*next & GUEST_REHEARSAL_WRITE)
            __atomic_fetch_or((volatile char *)*next, 0, __ATOMIC_RELAXED);
        else
            (void)*(const volatile char *)*next;
    }
    platform_ring(GUEST_REHEARSAL_SEAT);
    platform_halt();
}

__attribute__((used)) void platform_start(uint32_t seat, uint64_t ticks_per_ms)
{
    struct sure_info *info = (struct sure_info *)GUEST_INFO;

    device_start();
    if (seat == GUEST_REHEARSAL_SEAT)
        rehearse();
    runtime_start((char *)GUEST_POOL, seat, ticks_per_ms, info);
    info->gate = (uint64_t)gates[vm_boot->gate].gate;
    gates[vm_boot->gate].run(vm_boot->function_entry);
    __builtin_unreachable();
}
