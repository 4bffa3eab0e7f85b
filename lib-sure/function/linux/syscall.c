/* The table of system calls. libc makes some before it has thread-local storage: no errno here. */
#include "abi/crash.h"
#include "function/linux/bundle.h"
#include "function/linux/linux.h"

#include <asm/prctl.h>
#include <errno.h>
#include <fcntl.h>
#include <immintrin.h>
#include <linux/futex.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/utsname.h>
#include <unistd.h>

#define ONLY_PROCESS 1
#define NOBODY 65534

/* The processor's generator keeps no state in memory, so copies of a VM never repeat each other. */
__attribute__((target("rdrnd"))) long linux_fill_random(volatile char *bytes, size_t size)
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

static long describe_system(struct utsname *system)
{
    static const struct utsname sure = {"Linux", "localhost", "6.1.0", "SURE", "x86_64", ""};
    *system = sure;
    return 0;
}

static long get_processors(size_t size, uint64_t *set)
{
    if (size < sizeof *set)
        return -EINVAL;
    *set = 1;
    return sizeof *set;
}

static _Noreturn void stop(void)
{
    batch_run(&(struct sure_op){.kind = SURE_OP_EXIT});
    __builtin_trap();
}

/* Unlike an exit, this leaves a backtrace. */
static _Noreturn void crash(void)
{
    *(volatile char *)CRASH_ABORT_ADDRESS = 0;
    __builtin_trap();
}

static long raise_signal(long signal)
{
    if (!signal)
        return 0;
    const char *name = sigabbrev_np((int)signal);
    console_note("raised SIG%s\n", name ? name : "RT");
    crash();
}

static long futex(long operation)
{
    /* With one thread, nobody waits, and nobody would end a wait. */
    long command = operation & FUTEX_CMD_MASK;
    if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET)
        return 0;
    console_note("waited for a lock that is held by this same thread\n");
    crash();
}

static long file_syscall(long number, long a, long b, long c, long d)
{
    int descriptor = (int)a;
    switch (number) {
    case SYS_open:
        return files_open(AT_FDCWD, (const char *)a, b);
    case SYS_openat:
        return files_open(descriptor, (const char *)b, c);
    case SYS_close:
        return files_close(descriptor);
    case SYS_read:
        return files_read(descriptor, (void *)b, c);
    case SYS_pread64:
        return files_read_at(descriptor, (void *)b, c, d);
    case SYS_readv:
        return files_read_vector(descriptor, (const struct iovec *)b, (int)c);
    case SYS_lseek:
        return files_seek(descriptor, b, (int)c);
    case SYS_getdents64:
        return files_list(descriptor, (char *)b, (unsigned)c);
    case SYS_fcntl:
        return files_control(descriptor, (int)b, (void *)c);
    case SYS_ioctl:
        return -ENOTTY;
    case SYS_fstat:
        return files_stat(descriptor, "", (struct stat *)b, AT_EMPTY_PATH);
    case SYS_newfstatat:
        return files_stat(descriptor, (const char *)b, (struct stat *)c, d);
    case SYS_access:
        return files_access(AT_FDCWD, (const char *)a, b);
    case SYS_faccessat:
    case SYS_faccessat2:
        return files_access(descriptor, (const char *)b, c);
    case SYS_readlink:
        return files_read_link(AT_FDCWD, (const char *)a);
    case SYS_readlinkat:
        return files_read_link(descriptor, (const char *)b);
    case SYS_getcwd:
        return files_working_directory((char *)a, b);
    case SYS_creat:
    case SYS_mkdir:
    case SYS_mkdirat:
    case SYS_rename:
    case SYS_renameat:
    case SYS_rmdir:
    case SYS_unlink:
    case SYS_unlinkat:
        return -EROFS;
    default:
        return console_missing(number);
    }
}

__attribute__((used)) long linux_syscall(long number, const long argument[6])
{
    long a = argument[0], b = argument[1], c = argument[2], d = argument[3];
    switch (number) {
    case SYS_brk:
        return heap_brk(a);
    case SYS_mmap:
        return d & MAP_ANONYMOUS ? heap_map(a, b, c, d)
                                 : files_map(a, b, c, d, (int)argument[4], argument[5]);
    case SYS_munmap:
        return bundle_holds(a) ? 0 : heap_unmap(a, b);
    case SYS_mremap:
        return heap_remap(a, b, c, d);
    case SYS_madvise:
        return bundle_holds(a) ? 0 : heap_advise(a, b, c);
    case SYS_mprotect:
        return c & PROT_EXEC || (c & PROT_WRITE && bundle_holds(a)) ? -EACCES : 0;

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
        return linux_fill_random((char *)a, b);

    case SYS_write:
        return console_write(a, (const char *)b, c);
    case SYS_writev:
        return write_vector(a, (const struct iovec *)b, c);

    case SYS_arch_prctl:
        return set_thread_pointer(a, b);
    case SYS_prlimit64:
        return get_limit(b, (struct rlimit *)d);
    case SYS_getpid:
    case SYS_gettid:
    case SYS_set_tid_address:
        return ONLY_PROCESS;
    case SYS_getuid:
    case SYS_geteuid:
    case SYS_getgid:
    case SYS_getegid:
        return NOBODY;
    case SYS_uname:
        return describe_system((struct utsname *)a);
    case SYS_sched_getaffinity:
        return get_processors(b, (uint64_t *)c);
    case SYS_futex:
        return futex(b);
    case SYS_rt_sigaction:
    case SYS_rt_sigprocmask:
    case SYS_sched_yield:
        return 0;
    case SYS_set_robust_list:
    case SYS_rseq:
    case SYS_statx:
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
        return file_syscall(number, a, b, c, d);
    }
}
