/* sure-jail. QEMU takes its place, so the agent's child is the monitor itself. */
#include "jail/qemu.h"

#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    const char *mode = argc > 1 ? argv[1] : "";
    struct qemu_jail jail = {.uses_kvm = !strcmp(mode, JAIL_ON_KVM)};
    if (mode[0] == '-')
        jail = jail_adapt_to_libvirt(argv);
    else if (!jail.uses_kvm && strcmp(mode, JAIL_EMULATED) != 0)
        errx(1, "this program is part of a node; start one with `sure up --vmm qemu`");
    char **command = jail.has_libvirt ? argv : argv + 2;
    int program = *command ? open(*command, O_PATH | O_CLOEXEC) : -1;
    if (*command && program < 0)
        err(1, "cannot open %s", *command);
    uint64_t exec_key;
    arc4random_buf(&exec_key, sizeof exec_key);

    if (jail.uses_kvm && !geteuid())
        jail_make_own_kvm_node();
    jail_drop_privileges();
    jail_restrict_files(&jail, program);
    jail_filter_qemu(&jail, exec_key);
    if (!*command)
        return 0;
    syscall(SYS_execveat, program, "", command, environ, AT_EMPTY_PATH, exec_key);
    err(1, "cannot run %s", *command);
}
