/* The table of system calls. libc makes some before it has thread-local storage: no errno here. */
#include "function/linux/linux.h"

#include <asm/prctl.h>
#include <errno.h>
#include <immintrin.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define ONLY_PROCESS 1

/* The processor's generator keeps no state in memory, so copies of a VM never repeat each other. */
__attribute__((target("rdrnd"))) static long fill_random(volatile char *bytes, size_t size)
{
    unsigned long long word = 0;
    for (size_t i = 0; i < size; i++, word >>= 8) {
        while (i % sizeof word == 0 && !_rdrand64_step(&word))
            _mm_pause();
        bytes[i] = (char)word;
    }
    return (long)size;
}

__attribute__((target("fsgsbase"))) static long set_thread_pointer(long request, uint64_t address)
{
    if (request != ARCH_SET_FS)
        return -EINVAL;
    _writefsbase_u64(address);
    return 0;
}

static long write_vector(long descriptor, const struct iovec *parts, long count)
{
    long total = 0;
    for (long i = 0; i < count; i++) {
        long written = console_write(descriptor, parts[i].iov_base, parts[i].iov_len);
        if (written < 0)
            return written;
        total += written;
    }
    return total;
}

static long get_limit(long resource, struct rlimit *limit)
{
    rlim_t value = resource == RLIMIT_STACK ? function_info()->stack_size : RLIM_INFINITY;
    if (limit)
        *limit = (struct rlimit){value, value};
    return 0;
}

static _Noreturn void stop(void)
{
    batch_run(&(struct sure_op){.kind = SURE_OP_EXIT});
    __builtin_trap();
}

static long raise_signal(long signal)
{
    if (!signal)
        return 0;
    const char *name = sigabbrev_np((int)signal);
    console_note("raised SIG%s\n", name ? name : "RT");
    stop();
}

static long futex(long operation)
{
    /* With one thread, nobody waits, and nobody would end a wait. */
    long command = operation & FUTEX_CMD_MASK;
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
        return 0;
    console_note("waited for a lock that is held by this same thread\n");
    stop();
}

__attribute__((used)) long linux_syscall(long number, const long argument[6])
{
    long a = argument[0], b = argument[1], c = argument[2], d = argument[3];
    switch (number) {
    case SYS_brk:
        return heap_brk(a);
    case SYS_mmap:
        return heap_map(a, b, c, d);
    case SYS_munmap:
        return heap_unmap(a, b);
    case SYS_mremap:
        return heap_remap(a, b, c, d);
    case SYS_madvise:
        return heap_advise(a, b, c);
    case SYS_mprotect:
        return c & PROT_EXEC ? -EACCES : 0;

    case SYS_clock_gettime:
        return clock_read((clockid_t)a, (struct timespec *)b);
    case SYS_gettimeofday:
        return clock_read_day((struct timeval *)a);
    case SYS_time:
        return clock_read_seconds((time_t *)a);
    case SYS_nanosleep:
        return clock_sleep(CLOCK_MONOTONIC, 0, (const struct timespec *)a);
    case SYS_clock_nanosleep:
        return clock_sleep((clockid_t)a, b, (const struct timespec *)c);
    case SYS_getrandom:
        return fill_random((char *)a, b);

    case SYS_write:
        return console_write(a, (const char *)b, c);
    case SYS_writev:
        return write_vector(a, (const struct iovec *)b, c);
    case SYS_read:
        return a == STDIN_FILENO ? 0 : -EBADF;
    case SYS_lseek: /* after any other error, dprintf prints nothing */
        return (unsigned)a <= STDERR_FILENO ? -ESPIPE : -EBADF;
    case SYS_fstat:
    case SYS_ioctl:
    case SYS_close:
        return -EBADF;
    case SYS_open:
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_access:
    case SYS_readlink:
        return -ENOENT;

    case SYS_arch_prctl:
        return set_thread_pointer(a, b);
    case SYS_prlimit64:
        return get_limit(b, (struct rlimit *)d);
    case SYS_getpid:
    case SYS_gettid:
    case SYS_set_tid_address:
        return ONLY_PROCESS;
    case SYS_futex:
        return futex(b);
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_sched_yield:
        return 0;
    case SYS_set_robust_list:
    case SYS_rseq:
    case SYS_sysinfo:
        return -ENOSYS; /* libc tries these itself and does without */

    case SYS_kill:
        return raise_signal(b);
    case SYS_tgkill:
        return raise_signal(c);
    case SYS_exit:
    case SYS_exit_group:
        console_note("exit status %d\n", (int)a);
        stop();
    default:
        return console_missing(number);
    }
}
