#include "cli/doctor_checks.h"

#include "app/jobs.h"
#include "app/text.h"
#include "cli/state.h"
#include "contract/stack_settings.h"
#include "host/host.h"
#include "jail/jail.h"
#include "node/backend/backend.h"
#include "node/child.h"
#include "node/cpu_share.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Room for a thousand instances and some thousands of clients. */
#define ENOUGH_DESCRIPTORS 16384UL
#define ENOUGH_PROCESSES 4096UL
#define ENOUGH_MAPS 65530UL /* the kernel's default */
#define ENOUGH_DISK_MIB 256UL

static const char *kind_of_kvm(void)
{
    static const struct {
        const char *module, *kind;
    } kinds[] = {
        {"/sys/module/kvm_pvm", "PVM, which virtualises in software: traps are slow"},
        {"/sys/module/kvm_intel", "Intel VT-x"},
        {"/sys/module/kvm_amd", "AMD-V"},
    };
    for (size_t i = 0; i < sizeof kinds / sizeof *kinds; i++)
        if (!access(kinds[i].module, F_OK))
            return kinds[i].kind;
    return "of an unknown kind";
}

static bool check_kvm(const char *scratch)
{
    (void)scratch;
    const char *fault = kvm_abilities()->fault;
    puts(fault ? "VMs can only be emulated, which is much slower" : kind_of_kvm());
    return !fault || text_complain("%s", fault);
}

static bool check_keys(const char *scratch)
{
    (void)scratch;
    bool has_keys = kvm_abilities()->has_keys;
    puts(has_keys ? "functions get the mpk gate" : "on KVM, functions get the slower paging gate");
    return has_keys ||
           text_complain("use KVM on VT-x or AMD-V, with `pku` in /proc/cpuinfo; to try "
                         "the mpk gate, emulate it with --vmm qemu --accel tcg");
}

static bool check_jail(const char *scratch)
{
    (void)scratch;
    int status = child_run_own(JAIL_PROGRAM, JAIL_EMULATED);
    if (status < 0)
        return text_complain("cannot run " JAIL_PROGRAM ": %s; install SURE again",
                             strerror(-status));
    puts(status ? "QEMU will not run" : "seccomp and Landlock confine the monitors");
    return !status;
}

static bool run_in_sandbox(const char *scratch, const char *package, char **argv)
{
    sigset_t before;
    jobs_hold_signals(&before);
    struct job job = {.argv = argv, .package = package};
    return jobs_run(&job, 1, &(struct sandbox){.app = scratch, .scratch = scratch});
}

static bool check_namespaces(const char *scratch)
{
    bool ok = run_in_sandbox(scratch, "coreutils", (char *[]){"true", NULL});
    puts(ok ? "builds run in their sandbox" : "nothing can be built");
    return ok;
}

static bool check_compiler(const char *scratch)
{
    char *argv[] = {"gcc", "-static", "-xc", "/dev/null", "-Wl,--defsym=main=0", NULL};
    bool ok = run_in_sandbox(scratch, "gcc libc6-dev", argv);
    puts(ok ? "gcc links static programs" : "nothing can be built");
    return ok || text_complain("builds need their sandbox, and 'apt install gcc libc6-dev'");
}

/* On the scratch folder: on a node's own, libvirt's probe would remove that node's domains. */
static bool try_backend(const struct backend *backend, const char *scratch)
{
    struct node_options options = {.state = open(scratch, O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                                   .gate = "auto",
                                   .accel = kvm_abilities()->fault ? "tcg" : "kvm"};
    bool has_keys, ok = backend->open(&options, &has_keys);
    const char *how = kvm_abilities()->fault ? "works, emulated" : "works, on KVM";
    printf("--vmm %s %s\n", backend->name, ok ? how : "does not work");
    return ok;
}

static bool check_qemu(const char *scratch)
{
    return try_backend(&backend_qemu, scratch);
}

static bool check_libvirt(const char *scratch)
{
    return try_backend(&backend_libvirt, scratch);
}

static bool check_cpu_sharing(const char *scratch)
{
    (void)scratch;
    cpu_share_open();
    cpu_share_add_domain("doctor");
    bool ok = cpu_share_add_domain("doctor-2") >= 0; /* it explains only at the second */
    cpu_share_close();
    puts(ok ? "domains share the CPU equally" : "a busy domain can slow the others");
    return ok;
}

/* ULONG_MAX for "max", or a file that is not there. */
static unsigned long number_in(const char *path)
{
    char text[32] = "", *end;
    FILE *file = fopen(path, "re");
    if (file && !fgets(text, sizeof text, file))
        *text = 0;
    if (file)
        fclose(file);
    unsigned long number = strtoul(text, &end, 10);
    return end == text ? ULONG_MAX : number;
}

static bool has_match(const char *pattern)
{
    glob_t found;
    bool has = !glob(pattern, GLOB_NOSORT, NULL, &found);
    globfree(&found);
    return has;
}

static bool check_dpdk(const char *scratch)
{
    (void)scratch;
    char *module = host_support_file(STACK_DPDK_MODULE);
    bool exists = !access(module, F_OK), loads = exists && dlopen(module, RTLD_NOW);
    free(module);
    if (!loads) {
        puts("the gateway has only the kernel's TCP");
        return exists
                   ? text_complain("%s; install the librte packages in docs/zstack.md", dlerror())
                   : text_complain("for --dpdk, run `make dpdk` in SURE's source");
    }
    unsigned long small = number_in("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages");
    unsigned long large = number_in("/sys/kernel/mm/hugepages/hugepages-1048576kB/free_hugepages");
    bool has_pages = (small && small != ULONG_MAX) || (large && large != ULONG_MAX);
    bool has_nic = has_match("/sys/bus/pci/drivers/vfio-pci/*:*");
    printf("--dpdk loads; for a NIC, %s huge pages are free and %s is bound to vfio-pci\n",
           has_pages ? "some" : "no", has_nic ? "a device" : "nothing");
    return true;
}

static bool is_enough(unsigned long limit, unsigned long enough, const char *what, const char *how)
{
    printf("%lu %s\n", limit, what);
    return limit >= enough || text_complain("raise it to %lu or more with %s", enough, how);
}

static bool check_descriptors(const char *scratch)
{
    (void)scratch;
    struct rlimit files = {0};
    getrlimit(RLIMIT_NOFILE, &files); /* a node raises the soft limit by itself */
    return is_enough(files.rlim_max, ENOUGH_DESCRIPTORS, "open files, for clients and instances",
                     "LimitNOFILE= in a unit, or nofile in /etc/security/limits.conf");
}

/* The lowest pids.max of our cgroup and those above it. A line is NUMBER:CONTROLLERS:PATH. */
static unsigned long cgroup_task_limit(void)
{
    unsigned long limit = ULONG_MAX;
    FILE *file = fopen("/proc/self/cgroup", "re");
    for (char line[PATH_MAX]; file && fgets(line, sizeof line, file);) {
        char *v1 = strstr(line, ":pids:/"), *path = strchr(line, '/');
        if (!path || (!v1 && strncmp(line, "0::", 3) != 0))
            continue;
        for (char *end = strchrnul(path, '\n'); end; end = strrchr(path, '/')) {
            *end = 0;
            char *setting = host_format("/sys/fs/cgroup%s%s/pids.max", v1 ? "/pids" : "", path);
            unsigned long here = number_in(setting);
            limit = MIN(limit, here);
            free(setting);
        }
    }
    if (file)
        fclose(file);
    return limit;
}

static bool check_processes(const char *scratch)
{
    (void)scratch;
    struct rlimit own = {RLIM_INFINITY, RLIM_INFINITY};
    if (geteuid()) /* root is exempt */
        getrlimit(RLIMIT_NPROC, &own);
    const struct {
        unsigned long limit;
        const char *how;
    } limits[] =
        {
            {own.rlim_cur, "LimitNPROC= in a unit, or nproc in /etc/security/limits.conf"},
            {cgroup_task_limit(), "TasksMax= in a unit, or the container's limit on pids"},
            {number_in("/proc/sys/kernel/pid_max"), "sysctl kernel.pid_max"},
            {number_in("/proc/sys/kernel/threads-max"), "sysctl kernel.threads-max"},
        },
      *lowest = limits;
    for (size_t i = 1; i < sizeof limits / sizeof *limits; i++)
        if (limits[i].limit < lowest->limit)
            lowest = &limits[i];
    return is_enough(lowest->limit, ENOUGH_PROCESSES, "processes and threads", lowest->how);
}

static bool check_maps(const char *scratch)
{
    (void)scratch;
    return is_enough(number_in("/proc/sys/vm/max_map_count"), ENOUGH_MAPS,
                     "memory mappings in a process", "sysctl vm.max_map_count");
}

/* Creates nothing: a folder that is not there yet is judged by the nearest that is. */
static bool check_state(const char *scratch)
{
    (void)scratch;
    const char *path = state_path_if_any();
    if (!path)
        return text_complain("HOME is not set, so there is no default folder; use --state DIR");
    char *nearest = strdupa(path);
    bool exists = true;
    for (; access(nearest, F_OK) && errno == ENOENT; exists = false)
        nearest = dirname(nearest);
    text_print_escaped(stdout, path, strlen(path));

    struct stat folder;
    struct statvfs disk;
    errno = ENOTDIR;
    if (stat(nearest, &folder) || !S_ISDIR(folder.st_mode) || access(nearest, R_OK | W_OK | X_OK) ||
        statvfs(nearest, &disk))
        return text_complain("cannot use %s: %s; choose another with --state DIR", nearest,
                             strerror(errno));
    unsigned long free_mib = disk.f_bavail * disk.f_frsize / SURE_MIB;
    printf("%s, %lu MiB free\n", exists ? "" : " (not made yet)", free_mib);
    if (free_mib < ENOUGH_DISK_MIB)
        text_complain("its disk is nearly full; make room, or choose another with --state DIR");
    if (exists && folder.st_mode & (S_IWGRP | S_IWOTH))
        text_complain("others can write to it, and so replace the node's images; chmod it to 700");
    return true;
}

const struct doctor_check doctor_checks[] = {
    {"kvm", DOCTOR_ONE_OF_VMMS, check_kvm},
    {"pku", DOCTOR_OPTIONAL, check_keys},
    {"jail", DOCTOR_OPTIONAL, check_jail},
    {"user-namespaces", DOCTOR_REQUIRED, check_namespaces},
    {"compiler", DOCTOR_REQUIRED, check_compiler},
    {"qemu", DOCTOR_ONE_OF_VMMS, check_qemu},
    {"libvirt", DOCTOR_OPTIONAL, check_libvirt},
    {"dpdk", DOCTOR_OPTIONAL, check_dpdk},
    {"cpu-sharing", DOCTOR_OPTIONAL, check_cpu_sharing},
    {"descriptors", DOCTOR_OPTIONAL, check_descriptors},
    {"processes", DOCTOR_OPTIONAL, check_processes},
    {"maps", DOCTOR_OPTIONAL, check_maps},
    {"state", DOCTOR_REQUIRED, check_state},
    {0},
};
