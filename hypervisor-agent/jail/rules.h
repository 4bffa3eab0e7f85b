/* An allow-list of system calls. libseccomp also shuts out the 32-bit and x32 ones. */
#pragma once

#include <err.h>
#include <seccomp.h>

#include "jail/jail.h"

/* A rule holds if all of its conditions on the arguments do. */
#define RULE(filter, action, call, ...)                                                     \
    rule_add(filter, action, SCMP_SYS(call), (struct scmp_arg_cmp[]){{0}, __VA_ARGS__} + 1, \
             sizeof(struct scmp_arg_cmp[]){{0}, __VA_ARGS__} / sizeof(struct scmp_arg_cmp) - 1)
#define ALLOW(filter, call, ...) RULE(filter, SCMP_ACT_ALLOW, call, __VA_ARGS__)

#define IS(argument, value) SCMP_CMP(argument, SCMP_CMP_EQ, value)
#define BITS_ARE(argument, mask, value) SCMP_CMP(argument, SCMP_CMP_MASKED_EQ, mask, value)

static inline void rule_add(scmp_filter_ctx filter, uint32_t action, int call,
                            const struct scmp_arg_cmp *conditions, unsigned count)
{
    if (seccomp_rule_add_array(filter, action, call, count, conditions))
        errx(JAIL_REFUSED, "libseccomp refuses the rule for system call %d", call);
}
