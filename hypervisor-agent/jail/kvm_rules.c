/* Prints the built-in monitor's filter. It runs in the build, so that no VM's start waits for it.
 */
#include "host/channel.h"
#include "jail/rules.h"

#include <linux/kvm.h>
#include <unistd.h>

int main(void)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_KILL_PROCESS);
    ALLOW(filter, ioctl, IS(1, KVM_RUN));                    /* the guest */
    ALLOW(filter, ioctl, IS(1, KVM_SET_USER_MEMORY_REGION)); /* another chunk of the pool */
    ALLOW(filter, ioctl, IS(1, KVM_IOEVENTFD));              /* a new peer's doorbell: bind it, */
    ALLOW(filter, sendmsg, IS(0, CHANNEL_CHILD_FD));         /* having asked the agent for it */
    ALLOW(filter, recvmsg, IS(0, CHANNEL_CHILD_FD));         /* and got it; */
    ALLOW(filter, write);                                    /* ring it once (or say what failed) */
    ALLOW(filter, close);                                    /* and let go of it */
    ALLOW(filter, exit_group);                               /* the end */
    return seccomp_export_bpf(filter, STDOUT_FILENO) != 0;
}
