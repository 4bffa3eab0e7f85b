/* What is left to sure-backtrace if an image takes libdw over: its descriptors, for a moment. */
#include "backtrace/backtrace.h"
#include "backtrace/launch.h"
#include "jail/rules.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#define CPU_SECONDS 3
#define WALL_SECONDS 20
#define MEMORY (768 * SURE_MIB) /* the mapped image included */
#define NICENESS 10

static bool limit(int resource, rlim_t most)
{
    struct rlimit now;
    if (getrlimit(resource, &now))
        return false;
    most = sure_min(most, now.rlim_max);
    return !setrlimit(resource, &(struct rlimit){most, most});
}

void jail_enter_backtrace(void)
{
    jail_drop_privileges();
    jail_require(limit(RLIMIT_CPU, CPU_SECONDS) && limit(RLIMIT_AS, MEMORY) &&
                     limit(RLIMIT_FSIZE, BACKTRACE_MAX_OUTPUT) &&
                     signal(SIGALRM, SIG_DFL) != SIG_ERR,
                 "limit a backtrace", "let the node use setrlimit");
    alarm(WALL_SECONDS);
    setpriority(PRIO_PROCESS, 0, NICENESS);

    /* An image can name other files of debug information, which libdw then does without. */
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    ALLOW(filter, pread64);                         /* the image and the skeleton */
    ALLOW(filter, write, IS(0, STDOUT_FILENO));     /* the result */
    ALLOW(filter, mmap, BITS_ARE(2, PROT_EXEC, 0)); /* malloc, and so are the next three */
    ALLOW(filter, mremap);
    ALLOW(filter, munmap);
    ALLOW(filter, brk);
    ALLOW(filter, exit_group);
    errno = -seccomp_load(filter);
    jail_require(!errno, "filter system calls", JAIL_NEEDS_SECCOMP);
}
