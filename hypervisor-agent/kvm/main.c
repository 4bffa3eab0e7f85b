#include "host/channel.h"
#include "jail/jail.h"
#include "kvm/monitor.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

int kvm_request(int fd, unsigned long request, const char *name, unsigned long argument)
{
    int result =
        (int)TEMP_FAILURE_RETRY(jail_call(SYS_ioctl, (long[6]){fd, (long)request, (long)argument}));
    if (result < 0)
        err(1, "%s", name);
    return result;
}

void *map_or_exit(void *address, size_t size, int protection, int flags, int file, uint64_t offset,
                  const char *what)
{
    void *memory =
        (void *)jail_call(SYS_mmap, (long[6]){(long)address, (long)size, protection,
                                              flags | MAP_NORESERVE, file, (long)offset});
    if (memory == MAP_FAILED)
        err(1, "cannot map %s", what);
    return memory;
}

static void answer_access(struct machine *machine)
{
    __auto_type access = &machine->run->mmio;
    uint64_t in_pool = access->phys_addr - GUEST_POOL_PHYSICAL;
    uint32_t value;
    memcpy(&value, access->data, sizeof value);

    if (!access->is_write && in_pool < SURE_POOL_SIZE && in_pool % GUEST_CHUNK == 0)
        memory_add_chunk(machine, in_pool);
    else if (access->is_write && access->phys_addr == GUEST_DEVICE_PHYSICAL + GUEST_DOORBELL)
        doorbell_ring_unknown(machine, value);
    else
        errx(1, "the guest touched %#llx, where there is nothing", access->phys_addr);
}

static struct machine create_machine(void)
{
    struct machine machine = {.kvm = open("/dev/kvm", O_RDWR)};
    if (machine.kvm < 0)
        err(1, "cannot open /dev/kvm");
    machine.vm = KVM(machine.kvm, KVM_CREATE_VM, 0);
    return machine;
}

static void receive(struct launch *launch, int *fds)
{
    int error = channel_receive(CHANNEL_CHILD_FD, launch, sizeof *launch, fds, LAUNCH_FD_COUNT);
    if (error == -EPIPE)
        _exit(0); /* the node has ended without needing it */
    if (error)
        errx(1, "this program is part of a node; start one with `sure up`");
}

/* All that is the same for every function. */
static void prepare(struct machine *machine, const struct template_shape *shape, int template)
{
    memory_prepare(machine, shape, template);
    processor_prepare(machine);
    doorbell_prepare(machine);
    close(machine->kvm);
}

static void load(struct machine *machine, const struct launch *launch, const int *fds)
{
    /* Memory first: just after a doorbell is added, KVM takes milliseconds to add a slot. */
    memory_fill(machine, launch, fds);
    close(fds[LAUNCH_TEMPLATE]);
    close(fds[LAUNCH_POOL]);
    close(fds[LAUNCH_SNAPSHOT]);
    processor_start(machine, launch);
    doorbell_listen(machine, fds[LAUNCH_OWN_DOORBELL]);
    doorbell_add(machine, SURE_AGENT_SEAT, fds[LAUNCH_AGENT_DOORBELL]);
    if (launch->caller_seat != SURE_AGENT_SEAT)
        doorbell_add(machine, launch->caller_seat, fds[LAUNCH_CALLER_DOORBELL]);
}

int main(int argc, char **argv)
{
    struct machine machine = create_machine();
    if (argc == 2 && !strcmp(argv[1], LAUNCH_PROBE)) {
        int abilities = processor_probe(&machine);
        jail_enter_kvm();
        return abilities;
    }

    struct launch launch;
    int fds[LAUNCH_FD_COUNT];
    receive(&launch, fds);
    prepare(&machine, &launch.shape, fds[LAUNCH_TEMPLATE]);
    jail_enter_kvm_with_door();
    if (launch.kind == LAUNCH_BLANK) {
        close(fds[LAUNCH_TEMPLATE]);
        processor_rehearse(&machine, &launch.shape);
        receive(&launch, fds);
    }
    load(&machine, &launch, fds);
    jail_shut_door();

    for (;;) {
        KVM(machine.vcpu, KVM_RUN, 0);
        if (machine.run->exit_reason == KVM_EXIT_IO && machine.run->io.port == GUEST_EXIT_PORT)
            return 0; /* the guest has said why in its seat */
        if (machine.run->exit_reason != KVM_EXIT_MMIO)
            errx(1, "the guest stopped with KVM exit reason %u", machine.run->exit_reason);
        answer_access(&machine);
    }
}
