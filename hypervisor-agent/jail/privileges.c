#include "jail/jail.h"

#include <err.h>
#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define NOBODY 65534

void jail_require(bool done, const char *step, const char *remedy)
{
    if (!done)
        errx(JAIL_REFUSED, "no jail for the monitor: cannot %s: %s; %s", step, strerror(errno),
             remedy);
}

static bool become(uid_t id)
{
    return !setresgid(id, id, id) && !setgroups(0, NULL) && !setresuid(id, id, id);
}

/* The host's root owns /proc, whatever a user namespace calls it. */
static bool is_root_in_name_only(void)
{
    struct stat proc;
    return !stat("/proc", &proc) && proc.st_uid != 0;
}

static void leave_root(void)
{
    pid_t parent = getppid();
    /* A user namespace has few ids, perhaps just one. */
    jail_require(become(JAIL_FIRST_USER + getpid()) || become(NOBODY) || is_root_in_name_only(),
                 "give up root", "run as an ordinary user, or with CAP_SETUID and CAP_SETGID");
    /* A change of user cancels the signal. */
    if (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
        errx(1, "the agent has gone");
}

void jail_drop_privileges(void)
{
    if (!geteuid())
        leave_root();
    struct __user_cap_header_struct self = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    /* A core dump would be a file, with the whole pool in it. */
    jail_require(!syscall(SYS_capset, &self, none) && !prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
                     !setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}),
                 "drop privileges", "let the node use capset, prctl and setrlimit");
}
