#include "jail/jail.h"

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>

extern struct sock_filter jail_kvm_filter[];
extern const unsigned jail_kvm_filter_size;

void jail_enter_kvm(void)
{
    struct sock_fprog filter = {jail_kvm_filter_size / sizeof *jail_kvm_filter, jail_kvm_filter};
    jail_drop_privileges();
    jail_require(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "filter system calls",
                 JAIL_NEEDS_SECCOMP);
}
