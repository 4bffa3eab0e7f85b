/*
 * Stands in for a monitor that has been taken over.
 *
 *   jail_probe try ACTION             exits with 0 if the action works, else with 1
 *   jail_probe try-as-kvm ACTION      the same, in the built-in monitor's jail
 *   jail_probe parent COMMAND...      is the parent that the actions are aimed at
 *   jail_probe lacking CALL COMMAND...  runs a command as if the kernel lacked a system call
 */
#include "../../hypervisor-agent/jail/jail.h"

#include <errno.h>
#include <fcntl.h>
#include <seccomp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DOORBELL 9
#define MISUSED 2
#define SIGNAL_STATUS 128

static int attempt(const char *action, char *self, pid_t parent)
{
    char *again[] = {self, "try", "ring", NULL};
    char memory[32];
    snprintf(memory, sizeof memory, "/proc/%d/mem", parent);
#define ACTION(name, call)     \
    if (!strcmp(action, name)) \
    return (call) < 0
    ACTION("ring", eventfd_write(DOORBELL, 1));
    ACTION("read-file", open("/etc/passwd", O_RDONLY));
    ACTION("make-file", open("made", O_WRONLY | O_CREAT, 0600));
    ACTION("socket", socket(AF_UNIX, SOCK_STREAM, 0));
    ACTION("exec", execv(self, again));
    ACTION("execveat", syscall(SYS_execveat, AT_FDCWD, self, again, environ, 0, 0));
    ACTION("fork", fork());
    ACTION("kill", kill(parent, SIGCONT));
    ACTION("tgkill", tgkill(parent, parent, SIGCONT));
    ACTION("signal-by-file", fcntl(DOORBELL, F_SETOWN, parent));
    ACTION("ptrace", ptrace(PTRACE_SEIZE, parent, NULL, NULL));
    ACTION("memory", open(memory, O_RDONLY));
    ACTION("block-by-fcntl", fcntl(DOORBELL, F_SETFL, 0));
    ACTION("block-by-ioctl", ioctl(DOORBELL, FIONBIO, &(int){0}));
    ACTION("outlive", prctl(PR_SET_PDEATHSIG, 0));
    return MISUSED;
}

static int be_parent(char **command)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY); /* so that Yama is not what stops the child */
    dup2(eventfd(0, EFD_NONBLOCK), DOORBELL);
    char pid[16];
    snprintf(pid, sizeof pid, "%d", getpid());
    setenv("PARENT", pid, 1); /* the jails have no getppid */
    if (!fork()) {
        execv(command[0], command);
        return MISUSED;
    }
    int status;
    wait(&status);
    return WIFEXITED(status) ? WEXITSTATUS(status) : SIGNAL_STATUS + WTERMSIG(status);
}

static int run_lacking(const char *call, char **command)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), seccomp_syscall_resolve_name(call), 0);
    if (!strcmp(call, "seccomp"))
        seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(prctl), 1,
                         SCMP_A0(SCMP_CMP_EQ, PR_SET_SECCOMP));
    if (!seccomp_load(filter))
        execv(command[0], command);
    return MISUSED;
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return MISUSED;
    if (!strcmp(argv[1], "parent"))
        return be_parent(argv + 2);
    if (!strcmp(argv[1], "lacking"))
        return run_lacking(argv[2], argv + 3);
    const char *parent = getenv("PARENT");
    if (!parent)
        return MISUSED;
    if (!strcmp(argv[1], "try-as-kvm"))
        jail_enter_kvm();
    return attempt(argv[2], argv[0], (pid_t)strtol(parent, NULL, 10));
}
