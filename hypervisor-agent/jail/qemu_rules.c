/* Any other call fails and does not kill, since QEMU's libraries try much that they can do without.
 */
#include "jail/qemu.h"
#include "jail/rules.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/kvm.h>
#include <sched.h>
#include <sys/prctl.h>
#include <unistd.h>

static void allow_memory(scmp_filter_ctx filter)
{
    ALLOW(filter, brk);      /* malloc */
    ALLOW(filter, mmap);     /* libraries, the guest's RAM, the pool */
    ALLOW(filter, mremap);   /* realloc */
    ALLOW(filter, munmap);   /* free */
    ALLOW(filter, mprotect); /* guard pages and translated code */
    ALLOW(filter, madvise);  /* huge pages, and giving memory back */
}

static void allow_threads(scmp_filter_ctx filter)
{
    /* Threads but no processes, so that the end of this one is the end of its hold on the pool. */
    ALLOW(filter, clone, BITS_ARE(0, CLONE_THREAD | CLONE_NEWNET, CLONE_THREAD));
    RULE(filter, SCMP_ACT_ERRNO(ENOSYS), clone3);   /* hides its flags; glibc then uses clone */
    ALLOW(filter, arch_prctl);                      /* thread-local storage, the guest's AMX */
    ALLOW(filter, set_tid_address);                 /* glibc, as a thread starts */
    ALLOW(filter, set_robust_list);                 /* likewise */
    ALLOW(filter, rseq);                            /* likewise */
    ALLOW(filter, prlimit64, IS(0, 0), IS(2, 0));   /* reads the size of its stack */
    ALLOW(filter, sched_getaffinity, IS(0, 0));     /* counts its cores */
    ALLOW(filter, prctl, IS(0, PR_SET_NAME));       /* names a thread */
    ALLOW(filter, prctl, IS(0, PR_SET_TIMERSLACK)); /* exact timers */
    ALLOW(filter, futex);                           /* locks */
    ALLOW(filter, sched_yield);                     /* spin locks */
    ALLOW(filter, membarrier);                      /* RCU */
    ALLOW(filter, exit);                            /* a thread's end */
    ALLOW(filter, exit_group);                      /* the process's */
}

static void allow_own_signals(scmp_filter_ctx filter)
{
    ALLOW(filter, tgkill, IS(0, getpid())); /* kicks its vCPU out of the guest */
    ALLOW(filter, getpid);                  /* to address the kick */
    ALLOW(filter, gettid);                  /* likewise */
    ALLOW(filter, rt_sigaction);            /* handles it */
    ALLOW(filter, rt_sigreturn);            /* returns from the handler */
    ALLOW(filter, rt_sigprocmask);          /* chooses the thread that gets a signal */
    ALLOW(filter, rt_sigpending);           /* finds a kick that is left over */
    ALLOW(filter, rt_sigtimedwait);         /* and takes it */
    ALLOW(filter, sigaltstack);             /* coroutines */
    ALLOW(filter, signalfd4);               /* the main loop's signals */
    ALLOW(filter, restart_syscall);         /* goes on after SIGSTOP */
}

/* Landlock says which files. */
static void allow_loading(scmp_filter_ctx filter)
{
    const int telling = O_ACCMODE | O_CREAT | O_TRUNC | O_PATH;
    ALLOW(filter, openat, BITS_ARE(2, telling, O_RDONLY)); /* libraries, firmware, the guest */
    ALLOW(filter, openat, BITS_ARE(2, telling, O_RDWR));   /* /dev/kvm */
    ALLOW(filter, access);                                 /* looks for modules and firmware */
    ALLOW(filter, newfstatat);                             /* a file's size */
    ALLOW(filter, fstat);                                  /* the same, in a later glibc */
    ALLOW(filter, lseek);                                  /* the same, in QEMU's loader */
    ALLOW(filter, pread64);                                /* ELF headers */
}

static void allow_own_descriptors(scmp_filter_ctx filter)
{
    ALLOW(filter, ioctl, BITS_ARE(1, _IOC_TYPEMASK << _IOC_TYPESHIFT, _IO(KVMIO, 0))); /* KVM's */
    ALLOW(filter, read);                  /* files and doorbells */
    ALLOW(filter, write);                 /* doorbells and complaints */
    ALLOW(filter, writev);                /* the dynamic loader's complaints */
    ALLOW(filter, close);                 /* any of them */
    ALLOW(filter, recvmsg);               /* the pool and the doorbells, from the agent */
    ALLOW(filter, getsockname);           /* checks that socket */
    ALLOW(filter, getpeername);           /* likewise */
    ALLOW(filter, getsockopt);            /* likewise */
    ALLOW(filter, eventfd2);              /* wakes its own threads */
    ALLOW(filter, ppoll);                 /* the main loop */
    ALLOW(filter, poll);                  /* glib's */
    ALLOW(filter, epoll_create1);         /* the loop, once it has many descriptors */
    ALLOW(filter, epoll_ctl);             /* likewise */
    ALLOW(filter, epoll_wait);            /* likewise */
    ALLOW(filter, fcntl, IS(1, F_GETFD)); /* close-on-exec */
    ALLOW(filter, fcntl, IS(1, F_SETFD)); /* likewise */
    ALLOW(filter, fcntl, IS(1, F_GETFL)); /* before the next */
    /* Only ever towards not blocking: the agent and the gateway share a doorbell's flags. */
    ALLOW(filter, fcntl, IS(1, F_SETFL), BITS_ARE(2, O_NONBLOCK | O_ASYNC, O_NONBLOCK));
}

static void allow_time_and_facts(scmp_filter_ctx filter)
{
    ALLOW(filter, clock_gettime);   /* where the vDSO cannot answer */
    ALLOW(filter, gettimeofday);    /* likewise */
    ALLOW(filter, clock_nanosleep); /* waits for the agent's greeting */
    ALLOW(filter, getrandom);       /* seeds */
    ALLOW(filter, sysinfo);         /* the host's memory, to size a cache */
    ALLOW(filter, uname);           /* the kernel's version */
}

static void allow_libvirt(scmp_filter_ctx filter)
{
    ALLOW(filter, listen);  /* on the socket that libvirt has bound */
    ALLOW(filter, accept4); /* libvirt's connection to it */
    ALLOW(filter, sendmsg); /* the answers */
}

void jail_filter_qemu(const struct qemu_jail *jail, uint64_t exec_key)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ERRNO(EPERM));
    allow_memory(filter);
    allow_threads(filter);
    allow_own_signals(filter);
    allow_loading(filter);
    allow_own_descriptors(filter);
    allow_time_and_facts(filter);
    if (jail->has_libvirt)
        allow_libvirt(filter);
    /* Starts QEMU. That wipes the key from memory, and a process cannot read its own filter. */
    ALLOW(filter, execveat, IS(5, exec_key));
    seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    errno = -seccomp_load(filter);
    jail_require(!errno, "filter system calls", JAIL_NEEDS_SECCOMP);
    seccomp_release(filter);
}
