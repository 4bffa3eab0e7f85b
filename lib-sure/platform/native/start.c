/* The runtime's start in a process, in order. */
#include "platform/native/native.h"

#include <elf.h>

/* From runtime.lds. All are R_X86_64_RELATIVE, since the runtime imports nothing. */
extern const Elf64_Rela relocations[], relocations_end[];

char runtime_stack[MPK_STACK_SIZE] __attribute__((used, section(".bss.stack")));

native_entry native_start;

static void relocate(uint64_t base)
{
    for (const Elf64_Rela *entry = relocations; entry < relocations_end; entry++)
        *(uint64_t *)(base + entry->r_offset) = base + entry->r_addend;
    atomic_signal_fence(memory_order_seq_cst);
}

__attribute__((used)) void mpk_gate_body(uint64_t batch)
{
    fault_check_crossing(batch);
    runtime_gate(batch);
}

void platform_halt(void)
{
    SYSCALL(exit_group, 1);
    __builtin_unreachable();
}

__attribute__((used)) int native_start(const struct native_launch *launch, uint64_t shift)
{
    relocate(shift + GUEST_RUNTIME);
    int error = memory_start(shift, launch->gated);
    if (!error)
        error = doorbell_start(launch->seat);
    if (error)
        return error;

    struct sure_info *info = (struct sure_info *)(shift + GUEST_INFO);
    runtime_start((char *)shift + GUEST_POOL, launch->seat, launch->ticks_per_ms, info);
    info->gate = (uint64_t)(launch->gated ? mpk_gate : runtime_gate);
    info->stack_size = CONFIG_SURE_STACK_KIB * SURE_KIB;
    error = fault_start(launch->gated);
    if (launch->gated)
        mpk_gate(0); /* comes back with the function's rights */
    return error;
}
