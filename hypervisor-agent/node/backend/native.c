/* Runs each image as a plain process, which isolates nothing: it is for debuggers and profilers. */
#include "node/backend/backend.h"

#include "abi/native.h"
#include "app/files.h"
#include "app/text.h"
#include "host/channel.h"
#include "host/clock.h"
#include "host/host.h"
#include "node/child.h"
#include "node/function.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#define RUNTIME_FILE "runtime-native.elf"
#define FOLDERS "native"          /* in the state folder */
#define PIPE_SIZE (64 * SURE_KIB) /* Linux's default, so one read empties it */

_Static_assert(NATIVE_CHANNEL == CHANNEL_CHILD_FD, "the other descriptors follow the channel");

struct process {
    struct vm vm;
    struct child child;
    struct vm_plan plan;
    ev_io output;
    char *folder;
    bool has_met[SURE_CELLS];
};

static int runtime_file;
static char *folders;

static bool processor_has_keys(void)
{
    int key = pkey_alloc(0, 0);
    return key >= 0 && pkey_free(key) == 0;
}

static bool open_backend(const struct node_options *options, bool *has_keys)
{
    char *path = host_support_file(RUNTIME_FILE);
    runtime_file = open(path, O_RDONLY | O_CLOEXEC);
    if (runtime_file < 0)
        text_complain("cannot open %s: %s; install SURE again", path, strerror(errno));
    else
        text_complain("--vmm native isolates nothing: a function can do all that you can. "
                      "Under a debugger, use --no-timeouts");
    free(path);
    folders = host_format("/proc/self/fd/%d/" FOLDERS, options->state);
    *has_keys = processor_has_keys();
    return runtime_file >= 0;
}

static void kill_process(struct vm *vm)
{
    child_kill(&((struct process *)vm)->child);
}

/* A seat keeps its doorbell from one member to the next, so each is passed only once. */
static void meet(struct vm *vm, uint32_t seat)
{
    struct process *process = (struct process *)vm;
    const int *doorbell = &process->plan.member->domain->cells[seat].doorbell;
    if (seat == process->plan.member->seat || process->has_met[seat])
        return;
    process->has_met[seat] = true;
    if (channel_send(process->child.channel.fd, &seat, sizeof seat, doorbell, 1))
        kill_process(vm);
}

static void read_output(struct process *process)
{
    static char text[PIPE_SIZE];
    struct instance *instance = process->plan.owner;
    ssize_t size = read(process->output.fd, text, sizeof text);
    if (size > 0)
        log_write(&instance->output, text, size);
    else if (size == 0)
        ev_io_stop(EV_DEFAULT, &process->output);
}

static void on_output(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    read_output(watcher->data);
}

static void remove_folders(void)
{
    files_remove_folder(folders);
}

/* Returns a descriptor, or -errno. */
static int make_folder(struct process *process)
{
    static unsigned long made;
    if (!made) {
        remove_folders(); /* those of a node that was killed */
        atexit(remove_folders);
    }
    process->folder = host_format("%s/%lu", folders, made++);
    int error = files_make_folder(process->folder, 0700);
    int folder = error ? error : open(process->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return folder < 0 && !error ? -errno : folder;
}

static void free_process(struct process *process)
{
    files_remove_folder(process->folder);
    free(process->folder);
    free(process);
}

static void on_exit_of(struct child *child, int status)
{
    struct process *process = child->owner;
    read_output(process);
    ev_io_stop(EV_DEFAULT, &process->output);
    close(process->output.fd);
    process->plan.exited(process->plan.owner, status);
    free_process(process);
}

static int execute(struct process *process, int output, int folder)
{
    const struct app *app = process->plan.program->app;
    const struct app_function *spec = process->plan.program->spec;
    const struct member *member = process->plan.member;
    const struct cell *cells = member->domain->cells;

    char **argv = host_calloc(app_target_count(app) + 2, sizeof *argv);
    argv[0] = spec->sanitized ? spec->sanitized : spec->image;
    for (size_t i = 0; i < app_target_count(app); i++)
        argv[1 + i] = app_target_name(app, i);
    char **env = host_calloc(spec->env_count + 1, sizeof *env);
    for (size_t i = 0; i < spec->env_count; i++)
        env[i] = spec->env[i];

    /* In the order of enum native_fd. */
    const int fds[] = {runtime_file,
                       member->domain->pool_file,
                       cells[member->seat].doorbell,
                       cells[SURE_AGENT_SEAT].doorbell,
                       output,
                       folder};
    struct child_plan plan = {argv, env, SOCK_SEQPACKET, fds, sizeof fds / sizeof fds[0]};
    int error = child_start(&process->child, &plan);
    if (error == -EACCES)
        text_complain("--vmm native must be able to execute %s; choose another --state", argv[0]);
    free(env);
    free(argv);
    return error;
}

static bool send_launch(const struct process *process)
{
    const struct program *program = process->plan.program;
    struct native_launch launch = {
        .memory = program->spec->memory,
        .ticks_per_ms = host_ticks_per_ms(),
        .seat = process->plan.member->seat,
        .gated = program->gate == GUEST_GATE_MPK,
    };
    snprintf(launch.app, sizeof launch.app, "%s", program->app->name);

    /* Doorbells wait in the channel while the function is busy, and the agent must never wait. */
    int channel = process->child.channel.fd, room = CONFIG_SURE_MAX_LINKS * SURE_KIB;
    return fcntl(channel, F_SETFL, O_NONBLOCK) == 0 &&
           fcntl(process->output.fd, F_SETFL, O_NONBLOCK) == 0 &&
           setsockopt(channel, SOL_SOCKET, SO_SNDBUF, &room, sizeof room) == 0 &&
           channel_send(channel, &launch, sizeof launch, NULL, 0) == 0;
}

static int start(const struct vm_plan *plan, struct vm **vm)
{
    int output[2];
    if (pipe2(output, O_CLOEXEC) < 0)
        return -errno;
    struct process *process = host_calloc(1, sizeof *process);
    process->plan = *plan;
    process->child = (struct child){.owner = process, .exited = on_exit_of};
    int folder = make_folder(process);
    int error = folder < 0 ? folder : execute(process, output[1], folder);
    if (folder >= 0)
        close(folder);
    close(output[1]);
    if (error) {
        close(output[0]);
        free_process(process);
        return error;
    }
    process->vm.pid = process->child.process.pid;
    ev_io_init(&process->output, on_output, output[0], EV_READ);
    process->output.data = process;
    ev_io_start(EV_DEFAULT, &process->output);
    if (!send_launch(process))
        kill_process(&process->vm);
    *vm = &process->vm;
    return 0;
}

const struct backend backend_native = {"native", false,        open_backend, start,
                                       meet,     kill_process, NULL};
