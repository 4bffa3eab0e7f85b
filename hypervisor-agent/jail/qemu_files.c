/*
 * QEMU opens files as it starts, so Landlock says which. It also keeps QEMU out of every other
 * process's memory and descriptors in /proc. Unlike bubblewrap, it needs no process in between.
 */
#include "jail/qemu.h"

#include <fcntl.h>
#include <linux/landlock.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define KVM_NODE "/dev/kvm"
#define NEEDS_LANDLOCK "use Linux 5.13 or later, with landlock among its security modules (lsm=)"

/* All that Landlock's first version knows. What later ones added, the filter denies. */
#define EVERY_RIGHT (2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1)
#define READ LANDLOCK_ACCESS_FS_READ_FILE
#define RUN (READ | LANDLOCK_ACCESS_FS_EXECUTE)

static const struct {
    const char *path;
    uint64_t rights;
} system_files[] = {
    {"/lib64/ld-linux-x86-64.so.2", RUN},
    {"/etc/ld.so.cache", READ},
    /* Libraries, and QEMU's modules. */
    {"/lib/x86_64-linux-gnu", READ},
    {"/usr/lib/x86_64-linux-gnu", READ},
    {"/usr/lib64", READ},
    /* The firmware that boots a Unikraft image. */
    {"/usr/share/qemu", READ},
    {"/usr/share/seabios", READ},
};

void jail_make_own_kvm_node(void)
{
    struct stat node;
    bool found = !stat(KVM_NODE, &node);
    /* Someone else's root can make no device, and keeps the access that it has. */
    if (found && (node.st_uid || node.st_mode & S_IWOTH))
        return;
    umask(0);
    jail_require(found && !unshare(CLONE_NEWNS) && !mount("", "/", "", MS_REC | MS_SLAVE, NULL) &&
                     !mount("sure", "/dev", "tmpfs", MS_NOSUID | MS_NOEXEC, "mode=755") &&
                     !mknod(KVM_NODE, S_IFCHR | 0666, node.st_rdev),
                 "give it a " KVM_NODE " of its own",
                 "run as an ordinary user in the group kvm, or use --accel tcg");
}

static void allow(int rules, int file, uint64_t rights)
{
    struct landlock_path_beneath_attr rule = {rights, file};
    jail_require(file < 0 ||
                     !syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &rule, 0),
                 "list its files", NEEDS_LANDLOCK);
}

/* The exec closes these descriptors. What a system lacks, its QEMU does not need. */
static void allow_path(int rules, const char *path, uint64_t rights)
{
    allow(rules, open(path, O_PATH | O_CLOEXEC), rights);
}

void jail_restrict_files(const struct qemu_jail *jail, int program)
{
    struct landlock_ruleset_attr denied = {.handled_access_fs = EVERY_RIGHT};
    int rules = (int)syscall(SYS_landlock_create_ruleset, &denied, sizeof denied, 0);
    jail_require(rules >= 0, "use Landlock", NEEDS_LANDLOCK);
    allow(rules, program, RUN);
    for (size_t i = 0; i < sizeof system_files / sizeof *system_files; i++)
        allow_path(rules, system_files[i].path, system_files[i].rights);
    if (jail->folder)
        allow_path(rules, jail->folder, READ);
    if (jail->uses_kvm)
        allow_path(rules, KVM_NODE, READ | LANDLOCK_ACCESS_FS_WRITE_FILE);
    jail_require(!syscall(SYS_landlock_restrict_self, rules, 0), "restrict its files",
                 NEEDS_LANDLOCK);
}
