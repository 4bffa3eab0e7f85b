#include "libvirt/parts.h"

#include "host/host.h"
#include "jail/jail.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool can_choose_user(virConnectPtr daemon)
{
    char *capabilities = virConnectGetCapabilities(daemon);
    bool can = capabilities && strstr(capabilities, "<model>dac</model>");
    free(capabilities);
    return can;
}

struct confinement confinement_under(virConnectPtr daemon)
{
    if (!can_choose_user(daemon))
        return (struct confinement){.emulator = host_support_file(JAIL_PROGRAM)};
    /* As the node's user, so that the folder can be private and the agent can kill QEMU. */
    struct confinement system = {host_format(QEMU_PROGRAM), true, geteuid(), getegid()};
    if (!system.user) {
        struct stat kvm;
        system.user = JAIL_FIRST_USER + getpid();
        system.group = !stat("/dev/kvm", &kvm) && kvm.st_gid ? kvm.st_gid : system.user;
    }
    return system;
}
