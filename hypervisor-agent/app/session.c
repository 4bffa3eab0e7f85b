#include "app/session.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void kill_group(int signal_number)
{
    (void)signal_number;
    kill(0, SIGKILL);
}

/* Returns the exit status. */
static int lead(char *const *command, char *const *environment, int output, int extra, pid_t parent)
{
    if (extra >= 0) /* it may be 0, 1 or 2, if the command was started without those */
        extra = fcntl(extra, F_DUPFD, SESSION_EXTRA_FD);
    sigset_t none;
    sigemptyset(&none);
    if (setsid() < 0 || signal(SIGUSR1, kill_group) == SIG_ERR ||
        prctl(PR_SET_PDEATHSIG, SIGUSR1) || getppid() != parent ||
        sigprocmask(SIG_SETMASK, &none, NULL) || dup2(output, STDOUT_FILENO) < 0 ||
        dup2(output, STDERR_FILENO) < 0 || dup2(open("/dev/null", O_RDONLY), STDIN_FILENO) < 0)
        return 1;
    if (extra >= 0 && dup2(extra, SESSION_EXTRA_FD) < 0)
        return 1;
    closefrom(SESSION_EXTRA_FD + (extra >= 0));

    pid_t pid;
    int status;
    errno = posix_spawn(&pid, command[0], NULL, NULL, command, environment);
    if (errno || waitpid(pid, &status, 0) < 0) {
        dprintf(STDERR_FILENO, "sure: cannot run %s: %m\n", command[0]);
        return 1;
    }
    return WIFEXITED(status) ? WEXITSTATUS(status) : SESSION_SIGNALLED + WTERMSIG(status);
}

static size_t open_count;

pid_t session_start(char *const *command, char *const *environment, int output, int extra)
{
    /* Adopt the orphans, so that we know when the last one has stopped writing files. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    pid_t parent = getpid(), leader = fork();
    if (!leader)
        _exit(lead(command, environment, output, extra, parent));
    pid_t result = leader < 0 ? -errno : leader;
    open_count += leader > 0;
    prctl(PR_SET_CHILD_SUBREAPER, open_count > 0);
    return result;
}

void session_end(pid_t leader)
{
    kill(leader, SIGKILL); /* it may have no group yet */
    kill(-leader, SIGKILL);
    waitpid(leader, NULL, 0);
    /* A sandbox's first process is in the group, and is the last of the sandbox's to exit. */
    while (waitpid(-leader, NULL, 0) > 0)
        continue;
    prctl(PR_SET_CHILD_SUBREAPER, --open_count > 0);
}
