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
    bool uses_kvm = argc > 1 && !strcmp(argv[1], JAIL_ON_KVM);
    if (!uses_kvm && (argc < 2 || strcmp(argv[1], JAIL_EMULATED) != 0))
        errx(1, "this program is part of a node; start one with `sure up --vmm qemu`");
    char **command = argv + 2;
    int program = *command ? open(*command, O_PATH | O_CLOEXEC) : -1;
    if (*command && program < 0)
        err(1, "cannot open %s", *command);
    uint64_t exec_key;
    arc4random_buf(&exec_key, sizeof exec_key);

    if (uses_kvm && !geteuid())
        jail_make_own_kvm_node();
    jail_drop_privileges();
    jail_restrict_files(program, uses_kvm);
    jail_filter_qemu(exec_key);
    if (!*command)
        return 0;
    syscall(SYS_execveat, program, "", command, environ, AT_EMPTY_PATH, exec_key);
    err(1, "cannot run %s", *command);
}
