/* Runs each VM under a stock QEMU, on KVM or emulated. */
#include "node/backend/backend.h"

#include "app/files.h"
#include "app/text.h"
#include "host/channel.h"
#include "host/host.h"
#include "jail/jail.h"
#include "node/backend/ivshmem.h"
#include "node/backend/qemu_machine.h"
#include "node/child.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <unistd.h>

#define FIRST_FILE_FD (CHANNEL_CHILD_FD + 1)

struct machine {
    struct vm vm;
    struct child child;
    struct vm_plan plan;
    struct ivshmem server;
};

static bool emulated, emulates_unikraft;
static int firmware;

static const char *jail_for(bool is_emulated)
{
    return is_emulated ? JAIL_EMULATED : JAIL_ON_KVM;
}

static bool try_jail(bool is_emulated)
{
    int status = child_run_own(JAIL_PROGRAM, jail_for(is_emulated));
    if (status < 0)
        return text_complain("cannot run " JAIL_PROGRAM ": %s; install SURE again",
                             strerror(-status));
    return !status || text_complain("QEMU cannot be jailed, so it will not run; see above");
}

/* A sealed copy, since SURE's own folder is out of the jail's reach. */
static bool load_firmware(void)
{
    char *path = host_support_file("firmware.bin");
    int file = open(path, O_RDONLY | O_CLOEXEC);
    firmware = memfd_create("sure-firmware", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    bool ok =
        (file >= 0 && sendfile(firmware, file, NULL, INT32_MAX) > 0 && files_seal(firmware) == 0) ||
        text_complain("cannot load %s: %s; install SURE again", path, strerror(errno));
    if (file >= 0)
        close(file);
    free(path);
    return ok;
}

static bool open_backend(const struct node_options *options, bool *has_keys)
{
    return qemu_choose_accel(options, false, &emulated, has_keys) && try_jail(emulated) &&
           load_firmware();
}

/* Called for each such function, but says only once that it emulates. */
static bool open_for_unikraft(const struct node_options *options, bool *has_keys)
{
    *has_keys = true;
    return emulates_unikraft || (qemu_choose_accel(options, true, &emulates_unikraft, has_keys) &&
                                 try_jail(emulates_unikraft));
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
    char *jail = host_support_file(JAIL_PROGRAM);
    qemu_add(command, jail, "%s", jail_for(is_emulated));
    free(jail);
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
    qemu_add(command, "-m", "%luM", qemu_memory_mib(template));
    qemu_add(command, "-bios", "/proc/self/fd/%d", FIRST_FILE_FD + 1);
    qemu_add_template(command, template, template_path);
    free(template_path);
}

static int launch(struct machine *machine)
{
    const struct program *program = machine->plan.program;
    struct qemu_command command = {0};
    struct child_plan plan = {command.words, .channel_type = SOCK_STREAM};
    const int files[] = {program->template.file, firmware};
    machine->vm.emulated = program->spec->is_unikraft ? emulates_unikraft : emulated;
    add_machine(&command, machine->vm.emulated);
    if (program->spec->is_unikraft) {
        unikraft_add_boot(&command, &program->unikraft, FIRST_FILE_FD);
        plan.more_fds = program->unikraft.files;
        plan.more_fd_count = UNIKRAFT_FILE_COUNT;
    } else {
        add_template(&command, &program->template);
        plan.more_fds = files;
        plan.more_fd_count = sizeof files / sizeof *files;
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

const struct backend backend_qemu = {"qemu", true, open_backend, start, meet, kill_machine, NULL};
const struct backend backend_unikraft = {"qemu",       true, open_for_unikraft, start, meet,
                                         kill_machine, NULL};
