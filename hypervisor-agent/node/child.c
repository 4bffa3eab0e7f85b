#include "node/child.h"

#include "host/channel.h"
#include "host/host.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/*
 * A child's descriptors pass through these low numbers. It then need not copy, and close, the
 * thousands above them.
 */
static int slots[1 + CHILD_MAX_FDS], vacancy, slots_end;

void child_reserve_slots(void)
{
    int last = vacancy = open("/dev/null", O_RDONLY | O_CLOEXEC);
    for (size_t i = 0; last >= 0 && i < sizeof slots / sizeof *slots; i++)
        last = slots[i] = fcntl(vacancy, F_DUPFD_CLOEXEC, last + 1);
    slots_end = last + 1;
    if (!slots_end || close_range(~0U, ~0U, 0) < 0)
        err(1, "cannot start programs without /dev/null, and close_range of Linux 5.9");
}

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

struct spawning {
    const struct child_plan *plan;
    int fds[1 + CHILD_MAX_FDS];
    pid_t agent;
    int error;
};

static bool arrange_fds(const struct spawning *spawning)
{
    if (close_range(slots_end, ~0U, CLOSE_RANGE_UNSHARE) < 0)
        return false;
    /* Out of the way first, since some may have the numbers that others are to get. */
    int count = 1 + (int)spawning->plan->more_fd_count, end = CHANNEL_CHILD_FD + count;
    int moved[1 + CHILD_MAX_FDS];
    for (int i = 0; i < count; i++)
        if ((moved[i] = fcntl(spawning->fds[i], F_DUPFD, end)) < 0)
            return false;
    int null = open("/dev/null", O_RDWR);
    if (null < 0 || dup2(null, STDIN_FILENO) < 0 || dup2(null, STDOUT_FILENO) < 0)
        return false;
    for (int i = 0; i < count; i++)
        if (dup2(moved[i], CHANNEL_CHILD_FD + i) < 0)
            return false;
    closefrom(end);
    return true;
}

/* Shares the agent's memory until the exec, so it makes only system calls. */
static int become_child(void *argument)
{
    struct spawning *spawning = argument;
    const struct child_plan *plan = spawning->plan;
    sigset_t none;
    sigemptyset(&none);
    /* In a group of its own, so that Ctrl-C reaches the agent alone. */
    if (setpgid(0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0 &&
        getppid() == spawning->agent && arrange_fds(spawning) &&
        sigprocmask(SIG_SETMASK, &none, NULL) == 0)
        execve(plan->argv[0], plan->argv, plan->env ? plan->env : (char *[]){NULL});
    spawning->error = errno;
    return 1;
}

/* posix_spawn, but for the signal on the agent's death. Returns the process's id or -errno. */
static pid_t spawn(const struct child_plan *plan, int channel)
{
    static char stack[64 * 1024] __attribute__((aligned(16)));
    if (!slots_end)
        child_reserve_slots();
    struct spawning spawning = {.plan = plan, .agent = getpid()};
    size_t slots_used = 1 + plan->more_fd_count;
    for (size_t i = 0; i < slots_used; i++)
        spawning.fds[i] = dup3(i ? plan->more_fds[i - 1] : channel, slots[i], O_CLOEXEC);

    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, &before);
    int flags = CLONE_VM | CLONE_VFORK | CLONE_FILES | SIGCHLD;
    pid_t pid = clone(become_child, stack + sizeof stack, flags, &spawning);
    int error = pid < 0 ? errno : spawning.error;
    for (size_t i = 0; i < slots_used; i++)
        dup3(vacancy, slots[i], O_CLOEXEC);
    if (pid > 0 && error)
        waitpid(pid, NULL, 0);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error ? -error : pid;
}

static void watch(struct child *child, pid_t pid, int channel)
{
    ev_io_init(&child->channel, on_readable, channel, EV_READ);
    ev_child_init(&child->process, on_process_exit, pid, 0);
    child->channel.data = child->process.data = child;
    if (child->readable)
        ev_io_start(EV_DEFAULT, &child->channel);
    ev_child_start(EV_DEFAULT, &child->process);
}

int child_start(struct child *child, const struct child_plan *plan)
{
    int ends[2];
    if (socketpair(AF_UNIX, plan->channel_type | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    pid_t pid = spawn(plan, ends[1]);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return pid;
    }
    watch(child, pid, ends[0]);
    return 0;
}

void child_move(struct child *child, struct child *from)
{
    ev_child_stop(EV_DEFAULT, &from->process);
    ev_io_stop(EV_DEFAULT, &from->channel);
    watch(child, from->process.pid, from->channel.fd);
}

int child_start_own(struct child *child, const char *program)
{
    char *argv[] = {host_support_file(program), NULL};
    int error = child_start(child, &(struct child_plan){argv, .channel_type = SOCK_SEQPACKET});
    free(argv[0]);
    return error;
}

int child_run_own(const char *program, const char *argument)
{
    char *argv[] = {host_support_file(program), (char *)argument, NULL};
    pid_t pid = spawn(&(struct child_plan){.argv = argv}, STDERR_FILENO);
    free(argv[0]);
    int status;
    if (pid < 0)
        return pid;
    if (waitpid(pid, &status, 0) < 0)
        return -errno;
    return WIFEXITED(status) ? WEXITSTATUS(status) : -EINTR;
}

void child_kill(struct child *child)
{
    if (ev_is_active(&child->process) && !ev_is_pending(&child->process))
        kill(child->process.pid, SIGKILL);
}
