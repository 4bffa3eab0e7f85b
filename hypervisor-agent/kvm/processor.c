/* Makes the vCPU, already in long mode: some hypervisors are too slow at ring 0 to boot through it.
 */
#include "kvm/monitor.h"

#include <asm/processor-flags.h>
#include <sys/mman.h>

#define MAX_CPUID_ENTRIES 256
#define CPUID_XSAVE_STATE 0xd
#define MSR_LSTAR 0xc0000082
/* Long mode and no-execute, but not `syscall`, which must never reach ring 0. */
#define EFER_LME_LMA_NXE 0xd00

/* Returns the state that XSAVE can hold here. */
static uint64_t set_cpuid(struct machine *machine)
{
    static struct {
        struct kvm_cpuid2 header;
        struct kvm_cpuid_entry2 entries[MAX_CPUID_ENTRIES];
    } cpuid;
    cpuid.header.nent = MAX_CPUID_ENTRIES;
    KVM(machine->kvm, KVM_GET_SUPPORTED_CPUID, &cpuid);
    KVM(machine->vcpu, KVM_SET_CPUID2, &cpuid);

    for (struct kvm_cpuid_entry2 *e = cpuid.entries; e < cpuid.entries + cpuid.header.nent; e++)
        if (e->function == CPUID_XSAVE_STATE && e->index == 0)
            return (uint64_t)e->edx << 32 | e->eax;
    return 0;
}

static void enter_long_mode(struct machine *machine, uint64_t view)
{
    struct kvm_sregs state;
    KVM(machine->vcpu, KVM_GET_SREGS, &state);

    struct kvm_segment flat = {.limit = UINT32_MAX, .present = 1, .s = 1, .g = 1};
    state.cs = state.ss = flat;
    state.cs.selector = GUEST_KERNEL_CS;
    state.cs.type = 11;
    state.cs.l = 1;
    state.ss.selector = GUEST_KERNEL_SS;
    state.ss.type = 3;
    state.ss.db = 1;
    state.ds = state.es = state.fs = state.gs = state.ldt = (struct kvm_segment){.unusable = 1};
    state.tr = (struct kvm_segment){.base = GUEST_TSS,
                                    .limit = GUEST_TSS_LIMIT,
                                    .selector = GUEST_TR,
                                    .type = 11,
                                    .present = 1};
    state.gdt = (struct kvm_dtable){.base = GUEST_GDT, .limit = GUEST_GDT_LIMIT};
    state.idt = (struct kvm_dtable){.base = GUEST_IDT, .limit = GUEST_IDT_LIMIT};

    state.cr0 = X86_CR0_PE | X86_CR0_MP | X86_CR0_ET | X86_CR0_NE | X86_CR0_WP | X86_CR0_PG;
    state.cr3 = view;
    state.cr4 = X86_CR4_PAE | X86_CR4_OSFXSR | X86_CR4_OSXMMEXCPT | X86_CR4_OSXSAVE |
                X86_CR4_FSGSBASE | X86_CR4_SMEP;
    state.efer = EFER_LME_LMA_NXE;
    KVM(machine->vcpu, KVM_SET_SREGS, &state);
}

void processor_start(struct machine *machine, const struct launch *launch)
{
    /* The local APIC in the kernel, and no other interrupt controller. */
    KVM(machine->vm, KVM_ENABLE_CAP, &(struct kvm_enable_cap){.cap = KVM_CAP_SPLIT_IRQCHIP});
    machine->vcpu = KVM(machine->vm, KVM_CREATE_VCPU, 0);
    machine->run = map_or_exit(NULL, sizeof *machine->run, MAP_SHARED, machine->vcpu, "the vCPU");

    /* All of it, as on the host: where the two differ, KVM runs xsetbv on every exit. */
    struct kvm_xcrs xcrs = {.nr_xcrs = 1, .xcrs[0].value = set_cpuid(machine)};
    enter_long_mode(machine, launch->shape.first_view);
    KVM(machine->vcpu, KVM_SET_XCRS, &xcrs);

    /* PVM takes `syscall` straight there, in ring 3. Elsewhere it traps, and the kernel does. */
    struct {
        struct kvm_msrs header;
        struct kvm_msr_entry entry;
    } msrs = {{.nmsrs = 1}, {.index = MSR_LSTAR, .data = launch->shape.syscall_entry}};
    KVM(machine->vcpu, KVM_SET_MSRS, &msrs);

    struct kvm_regs registers = {
        .rip = GUEST_ENTRY,
        .rflags = X86_EFLAGS_FIXED,
        .rdi = launch->seat,
        .rsi = KVM(machine->vcpu, KVM_GET_TSC_KHZ, 0),
    };
    KVM(machine->vcpu, KVM_SET_REGS, &registers);
}
