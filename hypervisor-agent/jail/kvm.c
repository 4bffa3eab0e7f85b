#include "jail/jail.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

/* From kvm_filter.S. */
extern const struct sock_filter jail_kvm_filter[];
extern const unsigned jail_kvm_filter_size;
extern char jail_door_page[], jail_door_end[];
long jail_door(long a, long b, long c, long d, long e, long f, long number);

#define LOAD(field, offset) \
    BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field) + (offset))
#define SKIP(value, if_equal, if_not) BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, if_equal, if_not)

static bool is_door_shut;

void jail_enter_kvm_with_door(void)
{
    /* libseccomp cannot ask where a call comes from, so these go in front of its rules. */
    uint64_t from = (uint64_t)jail_door_end;
    const struct sock_filter door[] = {
        LOAD(instruction_pointer, 0),
        SKIP((uint32_t)from, 0, 8),
        LOAD(instruction_pointer, 4),
        SKIP(from >> 32, 0, 6),
        LOAD(nr, 0),
        SKIP(SYS_ioctl, 3, 0),   /* the vCPU's registers, and its own doorbell */
        SKIP(SYS_mmap, 2, 0),    /* the function and the pool */
        SKIP(SYS_madvise, 1, 0), /* their pages */
        SKIP(SYS_munmap, 0, 1),  /* the door itself */
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_filter rules[(sizeof door + jail_kvm_filter_size) / sizeof *door];
    memcpy(mempcpy(rules, door, sizeof door), jail_kvm_filter, jail_kvm_filter_size);

    struct sock_fprog filter = {sizeof rules / sizeof *rules, rules};
    jail_drop_privileges();
    jail_require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "filter system calls",
                 JAIL_NEEDS_SECCOMP);
}

long jail_call(long number, const long argument[6])
{
    const long *a = argument;
    if (is_door_shut)
        return syscall(number, a[0], a[1], a[2], a[3], a[4], a[5]);
    long result = jail_door(a[0], a[1], a[2], a[3], a[4], a[5], number);
    if (result < 0)
        errno = (int)-result;
    return result < 0 ? -1 : result;
}

void jail_shut_door(void)
{
    long page[6] = {(long)jail_door_page, jail_door_end - jail_door_page};
    jail_require(!jail_call(SYS_munmap, page), "give up mapping memory", "let the node use munmap");
    is_door_shut = true;
}

void jail_enter_kvm(void)
{
    jail_enter_kvm_with_door();
    jail_shut_door();
}
