/*
 * The least that a process can do to answer from a VM of its own: one slot, one vCPU, no interrupt
 * controller and no jail. The guest starts in ring 3, and its first instruction leaves it.
 */
#include <err.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#define PAGE 4096UL
#define USER_TABLE 0x27 /* present, writable, user, accessed */
#define USER_LARGE_PAGE 0xe7
#define NOTHING_THERE 0x100000
#define MAX_CPUID_ENTRIES 256

enum { TOP_TABLE, MIDDLE_TABLE, LAST_TABLE, CODE, PAGES };

static uint64_t ram[PAGES][PAGE / sizeof(uint64_t)] __attribute__((aligned(PAGE)));
static struct {
    struct kvm_cpuid2 header;
    struct kvm_cpuid_entry2 entries[MAX_CPUID_ENTRIES];
} cpuid;

#define KVM(fd, request, argument) checked(ioctl(fd, request, argument), #request)

static int checked(int result, const char *step)
{
    if (result < 0)
        err(1, "%s", step);
    return result;
}

static void enter_ring_3(int vcpu)
{
    struct kvm_sregs state;
    KVM(vcpu, KVM_GET_SREGS, &state);
    state.cs = state.ss =
        (struct kvm_segment){.limit = UINT32_MAX, .present = 1, .dpl = 3, .s = 1, .g = 1};
    state.cs.selector = 0x33, state.cs.type = 11, state.cs.l = 1;
    state.ss.selector = 0x2b, state.ss.type = 3, state.ss.db = 1;
    state.cr0 = 0x80010033, state.cr3 = TOP_TABLE * PAGE, state.cr4 = 0x20, state.efer = 0x500;
    KVM(vcpu, KVM_SET_SREGS, &state);
    KVM(vcpu, KVM_SET_REGS,
        (&(struct kvm_regs){.rip = CODE * PAGE, .rflags = 2, .rax = NOTHING_THERE}));
}

int main(void)
{
    static const unsigned char store_at_rax[] = {0x88, 0x00};
    ram[TOP_TABLE][0] = MIDDLE_TABLE * PAGE | USER_TABLE;
    ram[MIDDLE_TABLE][0] = LAST_TABLE * PAGE | USER_TABLE;
    ram[LAST_TABLE][0] = USER_LARGE_PAGE;
    memcpy(ram[CODE], store_at_rax, sizeof store_at_rax);

    int kvm = checked(open("/dev/kvm", O_RDWR), "/dev/kvm");
    int vm = KVM(kvm, KVM_CREATE_VM, 0);
    struct kvm_userspace_memory_region slot = {.memory_size = sizeof ram,
                                               .userspace_addr = (uint64_t)ram};
    KVM(vm, KVM_SET_USER_MEMORY_REGION, &slot);
    int vcpu = KVM(vm, KVM_CREATE_VCPU, 0);
    cpuid.header.nent = MAX_CPUID_ENTRIES; /* long mode needs it */
    KVM(kvm, KVM_GET_SUPPORTED_CPUID, &cpuid);
    KVM(vcpu, KVM_SET_CPUID2, &cpuid);
    const struct kvm_run *run = mmap(NULL, sizeof *run, PROT_READ, MAP_SHARED, vcpu, 0);
    if (run == MAP_FAILED)
        err(1, "cannot map the vCPU");
    enter_ring_3(vcpu);

    KVM(vcpu, KVM_RUN, 0);
    if (run->exit_reason != KVM_EXIT_MMIO || run->mmio.phys_addr != NOTHING_THERE)
        errx(1, "the guest stopped with KVM exit reason %u", run->exit_reason);
    static const char greeting[] = "Hello, world!\n";
    return write(STDOUT_FILENO, greeting, sizeof greeting - 1) < 0;
}
