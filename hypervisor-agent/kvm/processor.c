/* Makes the vCPU, already in long mode: some hypervisors are too slow at ring 0 to boot through it.
 */
#include "abi/rehearsal.h"
#include "kvm/monitor.h"

#include <asm/processor-flags.h>
#include <err.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#define MAX_CPUID_ENTRIES 256
#define CPUID_XSAVE_STATE 0xd
#define MSR_LSTAR 0xc0000082
#define CPUID_FEATURES 7
#define CPUID_PKU (1 << 3)

static struct {
    struct kvm_cpuid2 header;
    struct kvm_cpuid_entry2 entries[MAX_CPUID_ENTRIES];
} cpuid;

static struct kvm_cpuid_entry2 cpuid_leaf(uint32_t function)
{
    for (struct kvm_cpuid_entry2 *e = cpuid.entries; e < cpuid.entries + cpuid.header.nent; e++)
        if (e->function == function && e->index == 0)
            return *e;
    return (struct kvm_cpuid_entry2){0};
}

static void create_processor(struct machine *machine)
{
    /* The local APIC in the kernel, and no other interrupt controller. */
    KVM(machine->vm, KVM_ENABLE_CAP, &(struct kvm_enable_cap){.cap = KVM_CAP_SPLIT_IRQCHIP});
    machine->vcpu = KVM(machine->vm, KVM_CREATE_VCPU, 0);
    cpuid.header.nent = MAX_CPUID_ENTRIES;
    KVM(machine->kvm, KVM_GET_SUPPORTED_CPUID, &cpuid);
    KVM(machine->vcpu, KVM_SET_CPUID2, &cpuid);
}

static struct kvm_sregs long_mode(struct machine *machine, uint64_t view, bool use_keys)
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

    state.cr0 = GUEST_CR0;
    state.cr3 = view;
    state.cr4 = GUEST_CR4 | (use_keys ? GUEST_CR4_KEYS : 0);
    state.efer = GUEST_EFER;
    return state;
}

/*
 * Only CPUID can say whether there are keys. PVM lets a guest turn them on without it, and they
 * seem to work, but they guard a page only until the runtime has touched it.
 */
int processor_probe(struct machine *machine)
{
    create_processor(machine);
    struct kvm_sregs state = long_mode(machine, 0, false);
    KVM(machine->vcpu, KVM_SET_SREGS, &state);
    return PROBE_WORKS | (cpuid_leaf(CPUID_FEATURES).ecx & CPUID_PKU ? PROBE_HAS_KEYS : 0);
}

void processor_prepare(struct machine *machine)
{
    create_processor(machine);
    machine->run = map_or_exit(NULL, sizeof *machine->run, PROT_READ | PROT_WRITE, MAP_SHARED,
                               machine->vcpu, 0, "the vCPU");
}

/* Besides the guest's pages, this gets KVM to start its thread and fill its caches. */
void processor_rehearse(struct machine *machine, const struct template_shape *shape)
{
    struct kvm_sregs state = long_mode(machine, shape->base_view, false);
    state.cs.selector = GUEST_USER_CS;
    state.ss.selector = GUEST_USER_SS;
    state.cs.dpl = state.ss.dpl = 3;
    KVM(machine->vcpu, KVM_SET_SREGS, &state);
    struct kvm_regs registers = {
        .rip = shape->runtime_entry, .rflags = X86_EFLAGS_FIXED, .rdi = GUEST_REHEARSAL_SEAT};
    KVM(machine->vcpu, KVM_SET_REGS, &registers);
    KVM(machine->vcpu, KVM_RUN, 0);
    if (machine->run->exit_reason != KVM_EXIT_MMIO)
        errx(1, "the rehearsal stopped with KVM exit reason %u", machine->run->exit_reason);

    /* KVM finishes that write on the next run, which must come before the registers change. */
    machine->run->immediate_exit = true;
    if (ioctl(machine->vcpu, KVM_RUN, 0) == 0 || errno != EINTR)
        err(1, "cannot end the rehearsal");
    machine->run->immediate_exit = false;
}

void processor_start(struct machine *machine, const struct launch *launch)
{
    bool use_keys = launch->shape.use_keys;
    struct kvm_sregs state = long_mode(machine, launch->shape.first_view, use_keys);
    KVM(machine->vcpu, KVM_SET_SREGS, &state);
    struct kvm_cpuid_entry2 saved = cpuid_leaf(CPUID_XSAVE_STATE);
    uint64_t xcr0 = (uint64_t)saved.edx << 32 | (saved.eax & ~(use_keys ? GUEST_XCR0_KEYS : 0));
    struct kvm_xcrs xcrs = {.nr_xcrs = 1, .xcrs[0].value = xcr0};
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
