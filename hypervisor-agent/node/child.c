#include "node/child.h"

#include "channel.h"
#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct child *child = watcher->data;
    child->readable(child);
}

static void on_process_exit(struct ev_loop *loop, ev_child *watcher, int events)
{
    (void)events;
    struct child *child = watcher->data;
    ev_child_stop(loop, watcher);
    ev_io_stop(loop, &child->channel);
    close(child->channel.fd);
    child->exited(child, watcher->rstatus);
}

static int spawn(pid_t *pid, const char *program, int channel)
{
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, channel, CHANNEL_CHILD_FD);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDWR, 0);
    posix_spawn_file_actions_adddup2(&files, STDIN_FILENO, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, CHANNEL_CHILD_FD + 1);

    /* In a group of its own, so that Ctrl-C reaches the agent alone. */
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);

    char *path = host_support_file(program);
    int error =
        posix_spawn(pid, path, &files, &attributes, (char *[]){path, NULL}, (char *[]){NULL});
    free(path);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return -error;
}

int child_start(struct child *child, const char *program)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pid_t pid;
    int error = spawn(&pid, program, ends[1]);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return error;
    }
    ev_io_init(&child->channel, on_readable, ends[0], EV_READ);
    ev_child_init(&child->process, on_process_exit, pid, 0);
    child->channel.data = child->process.data = child;
    ev_io_start(EV_DEFAULT, &child->channel);
    ev_child_start(EV_DEFAULT, &child->process);
    return 0;
}

void child_kill(struct child *child)
{
    if (ev_is_active(&child->process) && !ev_is_pending(&child->process))
        kill(child->process.pid, SIGKILL);
}
