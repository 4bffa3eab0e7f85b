/* Runs each VM as a transient libvirt domain, through a keeper (libvirt/keeper.h). */
#include "node/backend/backend.h"

#include "app/text.h"
#include "host/host.h"
#include "libvirt/keeper.h"
#include "node/backend/ivshmem.h"
#include "node/backend/qemu_machine.h"
#include "node/child.h"

#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXIT_NO_LIBRARY 127 /* from the dynamic loader */
#define MAX_SCRATCH_PATH 48 /* leaves room for the rest of a socket's path */

/* QEMU is not our child. It and the keeper may end in either order. */
struct machine {
    struct vm vm;
    struct vm_plan plan;
    struct ivshmem server;
    struct child keeper;
    bool is_adopted; /* until then QEMU does not have the pool */
    ev_io qemu;      /* its pidfd */
};

static bool emulated;
static char *keeper_path, *name_prefix, *folder_prefix;

static char *domain_type(void)
{
    return emulated ? KEEPER_EMULATED : KEEPER_ON_KVM;
}

/* libvirt does not escape every path that it gives to QEMU, so only a plain one will do. */
static const char *scratch_folder(void)
{
    const char *choices[] = {getenv("XDG_RUNTIME_DIR"), getenv("TMPDIR")};
    for (size_t i = 0; i < sizeof choices / sizeof choices[0]; i++) {
        const char *path = choices[i];
        if (path && path[0] == '/' && strlen(path) <= MAX_SCRATCH_PATH &&
            text_made_of(path, TEXT_LOWER TEXT_UPPER TEXT_DIGITS "/._-") && !access(path, W_OK))
            return path;
    }
    return "/tmp";
}

/* The state folder is locked, so no other living node has the same. */
static bool name_node(int state)
{
    struct stat folder;
    if (fstat(state, &folder) < 0)
        return text_complain("cannot examine the state folder: %s", strerror(errno));
    name_prefix = host_format("sure-%lx-%lx.", folder.st_dev, folder.st_ino);
    folder_prefix = host_format("%s/%s", scratch_folder(), name_prefix);
    return true;
}

static bool check_libvirt(void)
{
    char *argv[] = {keeper_path, KEEPER_CHECK, domain_type(), name_prefix, folder_prefix, NULL};
    pid_t pid;
    int status;
    int error = posix_spawn(&pid, keeper_path, NULL, NULL, argv, environ);
    if (error == ENOENT)
        return text_complain("SURE was built without libvirt (there is no %s); install the package "
                             "libvirt-dev and build it again",
                             keeper_path);
    if (error || waitpid(pid, &status, 0) < 0)
        return text_complain("cannot run %s: %s", keeper_path, strerror(error ? error : errno));
    if (WIFSIGNALED(status))
        return text_complain("%s was ended: %s", keeper_path, strsignal(WTERMSIG(status)));
    if (WEXITSTATUS(status) == EXIT_NO_LIBRARY)
        return text_complain("libvirt is not installed; install the package libvirt-daemon-system");
    return !status;
}

static bool open_backend(const struct node_options *options, bool *has_keys)
{
    keeper_path = host_support_file(KEEPER_PROGRAM);
    return qemu_choose_accel(options, false, &emulated, has_keys) && name_node(options->state) &&
           check_libvirt();
}

static void kill_machine(struct vm *vm)
{
    struct machine *machine = (struct machine *)vm;
    if (ev_is_active(&machine->keeper.process))
        shutdown(machine->keeper.channel.fd, SHUT_RDWR);
    if (ev_is_active(&machine->qemu))
        pidfd_send_signal(machine->qemu.fd, SIGKILL, NULL, 0);
}

static void meet(struct vm *vm, uint32_t seat)
{
    ivshmem_meet(&((struct machine *)vm)->server, seat);
}

static void report_exit(struct machine *machine, int status)
{
    ivshmem_stop(&machine->server);
    machine->server.socket = -1;
    machine->plan.exited(machine->plan.owner, status);
}

static void free_if_unwatched(struct machine *machine)
{
    if (!ev_is_active(&machine->qemu) && !ev_is_active(&machine->keeper.process))
        free(machine);
}

static void on_qemu_exit(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    struct machine *machine = watcher->data;
    ev_io_stop(loop, watcher);
    close(watcher->fd);
    close(machine->server.socket);
    report_exit(machine, 0); /* only its parent learns the status */
    free_if_unwatched(machine);
}

static void on_keeper_exit(struct child *keeper, int status)
{
    struct machine *machine = keeper->owner;
    if (machine->is_adopted)
        kill_machine(&machine->vm);
    else
        report_exit(machine, status);
    free_if_unwatched(machine);
}

static void adopt_qemu(struct child *keeper)
{
    struct machine *machine = keeper->owner;
    pid_t pid;
    int fds[KEEPER_FD_COUNT];
    ev_io_stop(EV_DEFAULT, &keeper->channel);
    int error = channel_receive(keeper->channel.fd, &pid, sizeof pid, fds, KEEPER_FD_COUNT);
    /* If we are out of descriptors, the last is the one that is missing. */
    if (!error && fds[KEEPER_QEMU_PIDFD] >= 0) {
        machine->is_adopted = true;
        machine->vm.pid = pid;
        ev_io_init(&machine->qemu, on_qemu_exit, fds[KEEPER_QEMU_PIDFD], EV_READ);
        machine->qemu.data = machine;
        ev_io_start(EV_DEFAULT, &machine->qemu);
        if (!ivshmem_greet(&machine->server, fds[KEEPER_IVSHMEM_SOCKET]))
            return;
    } else if (fds[KEEPER_IVSHMEM_SOCKET] >= 0) {
        close(fds[KEEPER_IVSHMEM_SOCKET]);
    }
    kill_machine(&machine->vm);
}

static int start_keeper(struct machine *machine)
{
    const struct program *program = machine->plan.program;
    char *folder = host_format("%s%08x", folder_prefix, arc4random());
    char *template_path = host_format("%s/" KEEPER_TEMPLATE, folder);
    struct qemu_command command = {0};
    qemu_add(&command, keeper_path, KEEPER_RUN);
    /* By seat, which is reused: libvirt keeps a log file for every name that it has seen. */
    qemu_add(&command, domain_type(), "%s%s.%s.%u", name_prefix, program->app->name,
             program->spec->name, machine->plan.member->seat);
    qemu_add(&command, folder, "%lu", qemu_memory_mib(&program->template));
    qemu_add_template(&command, &program->template, template_path);
    qemu_add_exit_device(&command);

    struct child_plan plan = {command.words, environ, SOCK_SEQPACKET, &program->template.file, 1};
    int error = child_start(&machine->keeper, &plan);
    qemu_free(&command);
    free(template_path);
    free(folder);
    return error;
}

static int start(const struct vm_plan *plan, struct vm **vm)
{
    struct machine *machine = host_calloc(1, sizeof *machine);
    machine->plan = *plan;
    machine->keeper =
        (struct child){.owner = machine, .readable = adopt_qemu, .exited = on_keeper_exit};
    int error = start_keeper(machine);
    if (error) {
        free(machine);
        return error;
    }
    /* The keeper stands in for QEMU until that has started. */
    machine->vm = (struct vm){machine->keeper.process.pid, emulated};
    ivshmem_init(&machine->server, plan->member);
    *vm = &machine->vm;
    return 0;
}

const struct backend backend_libvirt = {"libvirt", true,         open_backend, start,
                                        meet,      kill_machine, NULL};
