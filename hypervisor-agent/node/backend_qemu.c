/* Runs each VM under a stock QEMU, on KVM or emulated. */
#include "node/backend.h"

#include "channel.h"
#include "host/host.h"
#include "node/child.h"
#include "node/ivshmem.h"
#include "node/qemu.h"

#include <stdlib.h>
#include <sys/socket.h>

struct machine {
    struct vm vm;
    struct child child;
    struct vm_plan plan;
    struct ivshmem server;
};

static bool emulated;

static bool open_backend(const struct node_options *options, bool *has_keys)
{
    return qemu_choose_accel(options, false, &emulated, has_keys);
}

static void kill_machine(struct vm *vm)
{
    child_kill(&((struct machine *)vm)->child);
}

static void meet(struct vm *vm, uint32_t seat)
{
    ivshmem_meet(&((struct machine *)vm)->server, seat);
}

static void on_exit_of(struct child *child, int status)
{
    struct machine *machine = child->owner;
    ivshmem_stop(&machine->server);
    machine->server.socket = -1;
    machine->plan.exited(machine->plan.owner, status);
    free(machine);
}

static void add_machine(struct qemu_command *command, bool is_emulated)
{
    qemu_add(command, QEMU_PROGRAM, NULL);
    qemu_add(command, "-nodefaults", NULL);
    qemu_add(command, "-no-user-config", NULL);
    qemu_add(command, "-no-reboot", NULL);
    qemu_add(command, "-display", "none");
    qemu_add(command, "-machine", "pc,mem-merge=off");
    qemu_add(command, "-cpu", "max");
    qemu_add(command, "-accel", is_emulated ? "tcg,thread=multi,tb-size=32" : "kvm");
    /* With room for just one CPU, the emulator drops fences and splits locked instructions. */
    qemu_add(command, "-smp", is_emulated ? "1,maxcpus=2" : "1");
    qemu_add(command, "-chardev", "socket,id=pool,fd=%d", CHANNEL_CHILD_FD);
    qemu_add_devices(command);
}

static int launch(struct machine *machine)
{
    const struct template *template = &machine->plan.program->template;
    char *template_path = host_format("/proc/self/fd/%d", CHANNEL_CHILD_FD + 1);
    char *firmware = host_support_file("firmware.bin");
    struct qemu_command command = {0};
    machine->vm.emulated = emulated;
    add_machine(&command, emulated);
    qemu_add(&command, "-m", "%luM", qemu_memory_mib(template));
    qemu_add(&command, "-bios", "%s", firmware);
    qemu_add_template(&command, template, template_path);

    struct child_plan plan = {command.words, .channel_type = SOCK_STREAM,
                              .more_fds = &template->file, .more_fd_count = 1};
    int error = child_start(&machine->child, &plan);
    qemu_free(&command);
    free(firmware);
    free(template_path);
    return error;
}

static int start(const struct vm_plan *plan, struct vm **vm)
{
    struct machine *machine = host_calloc(1, sizeof *machine);
    machine->plan = *plan;
    machine->child = (struct child){.owner = machine, .exited = on_exit_of};
    int error = launch(machine);
    if (error) {
        free(machine);
        return error;
    }
    machine->vm.pid = machine->child.process.pid;
    ivshmem_init(&machine->server, plan->member);
    if (ivshmem_greet(&machine->server, machine->child.channel.fd))
        child_kill(&machine->child);
    *vm = &machine->vm;
    return 0;
}

const struct backend backend_qemu = {"qemu", true, open_backend, start, meet, kill_machine};
