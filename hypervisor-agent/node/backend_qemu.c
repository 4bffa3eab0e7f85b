/* Runs each VM under a stock QEMU, on KVM or emulated. */
#include "node/backend.h"

#include "channel.h"
#include "host/host.h"
#include "node/child.h"
#include "node/ivshmem.h"
#include "node/qemu.h"

#include <stdlib.h>
#include <sys/socket.h>

#define FIRST_FILE_FD (CHANNEL_CHILD_FD + 1)

struct machine {
    struct vm vm;
    struct child child;
    struct vm_plan plan;
    struct ivshmem server;
};

static bool emulated, emulates_unikraft;

static bool open_backend(const struct node_options *options, bool *has_keys)
{
    return qemu_choose_accel(options, false, &emulated, has_keys);
}

/* Called for each such function, but says only once that it emulates. */
static bool open_for_unikraft(const struct node_options *options, bool *has_keys)
{
    *has_keys = true;
    return emulates_unikraft || qemu_choose_accel(options, true, &emulates_unikraft, has_keys);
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

static void add_template(struct qemu_command *command, const struct template *template)
{
    char *template_path = host_format("/proc/self/fd/%d", FIRST_FILE_FD);
    char *firmware = host_support_file("firmware.bin");
    qemu_add(command, "-m", "%luM", qemu_memory_mib(template));
    qemu_add(command, "-bios", "%s", firmware);
    qemu_add_template(command, template, template_path);
    free(firmware);
    free(template_path);
}

static int launch(struct machine *machine)
{
    const struct program *program = machine->plan.program;
    struct qemu_command command = {0};
    struct child_plan plan = {command.words, .channel_type = SOCK_STREAM};
    machine->vm.emulated = program->spec->is_unikraft ? emulates_unikraft : emulated;
    add_machine(&command, machine->vm.emulated);
    if (program->spec->is_unikraft) {
        unikraft_add_boot(&command, &program->unikraft, FIRST_FILE_FD);
        plan.more_fds = program->unikraft.files;
        plan.more_fd_count = UNIKRAFT_FILE_COUNT;
    } else {
        add_template(&command, &program->template);
        plan.more_fds = &program->template.file;
        plan.more_fd_count = 1;
    }
    int error = child_start(&machine->child, &plan);
    qemu_free(&command);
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
const struct backend backend_unikraft = {"qemu", true, open_for_unikraft,
                                         start,  meet, kill_machine};
