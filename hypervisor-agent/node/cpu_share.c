#include "node/cpu_share.h"

#include "abi/bounds.h"
#include "app/text.h"
#include "host/host.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define NODE_PREFIX "sure-"
#define DOMAIN_PREFIX "domain-"
/* An empty group. It tells the last node to leave that a node turned the controller on. */
#define MARKER "sure-enabled-cpu"
#define HEAD_START (10 * SURE_MS) /* of CPU time */

static int own_group = -1, node_group = -1;
static char *own_path, *node_name;
static bool is_v2;
static int failure; /* the first errno that kept a group from being made */

static bool write_to(int group, const char *name, const char *text)
{
    int file = openat(group, name, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = write(file, text, strlen(text)) >= 0;
    close(file);
    return written;
}

static int open_group(int parent, const char *name)
{
    return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

/*
 * In v2 a group that holds processes, as the agent's does, can hand the CPU controller only to
 * threaded groups. Whole processes may join those all the same.
 */
static int make_group(int parent, const char *name)
{
    int group = mkdirat(parent, name, 0755) < 0 ? -1 : open_group(parent, name);
    if (group < 0 || !is_v2 || write_to(group, "cgroup.type", "threaded"))
        return group;
    close(group);
    return -1;
}

static void each_group(int parent, const char *prefix, void (*visit)(int parent, const char *name))
{
    struct dirent **entries = NULL;
    for (int left = scandirat(parent, ".", &entries, NULL, NULL); left-- > 0; free(entries[left]))
        if (!strncmp(entries[left]->d_name, prefix, strlen(prefix)))
            visit(parent, entries[left]->d_name);
    free(entries);
}

/* The kernel refuses while the group holds a process or another group. */
static void remove_group(int parent, const char *name)
{
    unlinkat(parent, name, AT_REMOVEDIR);
}

/* A node holds a lock on its group, which speaks for it where its pid means nothing to us. */
static void remove_if_abandoned(int parent, const char *name)
{
    const char *digits = name + strlen(NODE_PREFIX);
    pid_t pid = text_made_of(digits, TEXT_DIGITS) ? (pid_t)strtol(digits, NULL, 10) : 0;
    if (pid <= 0 || (pid != getpid() && (kill(pid, 0) == 0 || errno != ESRCH)))
        return;
    int group = open_group(parent, name);
    if (group < 0)
        return;
    if (flock(group, LOCK_EX | LOCK_NB) == 0) {
        each_group(group, DOMAIN_PREFIX, remove_group);
        remove_group(parent, name);
    }
    close(group);
}

static bool lists_cpu(char *controllers)
{
    for (const char *name; (name = strsep(&controllers, ","));)
        if (!strcmp(name, "cpu"))
            return true;
    return false;
}

/* Each line is NUMBER:CONTROLLERS:PATH. That of v2 names none, and comes last. */
static void find_own_group(void)
{
    FILE *file = fopen("/proc/self/cgroup", "re");
    char *line = NULL;
    for (size_t size = 0; file && !own_path && getline(&line, &size, file) > 0;) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":"), *path = strsep(&rest, "\n");
        is_v2 = path && !*controllers;
        if (is_v2 || (path && lists_cpu(controllers)))
            own_path = host_format("/sys/fs/cgroup%s%s", is_v2 ? "" : "/cpu", path);
    }
    free(line);
    if (file)
        fclose(file);
    if (own_path)
        own_group = open_group(AT_FDCWD, own_path);
}

static bool enable_controller(void)
{
    if (faccessat(node_group, "cpu.weight", F_OK, 0) < 0 &&
        write_to(own_group, "cgroup.subtree_control", "+cpu"))
        mkdirat(own_group, MARKER, 0755);
    return write_to(node_group, "cgroup.subtree_control", "+cpu");
}

void cpu_share_open(void)
{
    find_own_group();
    if (own_group < 0) {
        failure = ENOENT;
        return;
    }
    each_group(own_group, NODE_PREFIX, remove_if_abandoned);
    node_name = host_format(NODE_PREFIX "%d", getpid());
    node_group = make_group(own_group, node_name);
    if (node_group >= 0 && flock(node_group, LOCK_EX | LOCK_NB) == 0 &&
        (!is_v2 || enable_controller()))
        return;
    failure = errno;
    cpu_share_close();
}

void cpu_share_close(void)
{
    if (node_group >= 0)
        close(node_group);
    if (node_name)
        remove_if_abandoned(own_group, node_name);
    /* The kernel refuses this while another node needs it. */
    if (faccessat(own_group, MARKER, F_OK, 0) == 0 &&
        write_to(own_group, "cgroup.subtree_control", "-cpu"))
        remove_group(own_group, MARKER);
    node_group = -1;
}

int cpu_share_add_domain(const char *name)
{
    static size_t domains;
    static bool complained;
    char *group_name = host_format(DOMAIN_PREFIX "%s", name);
    int group = node_group < 0 ? -1 : make_group(node_group, group_name);
    if (group < 0 && !failure)
        failure = errno;
    free(group_name);
    if (++domains > 1 && failure && !complained) {
        complained = true;
        text_complain(
            "CPU is not shared by domain: cannot make a cgroup with the cpu controller "
            "in %s (%s); start the node with `systemd-run --user --scope -p Delegate=yes`",
            own_path ? own_path : "/sys/fs/cgroup", strerror(failure));
    }
    return group;
}

/* Runs on a thread of its own, because the kernel takes many milliseconds over a move. */
static void join(union sigval ticket)
{
    int group = (int)((uintptr_t)ticket.sival_ptr >> 32);
    pid_t monitor = (pid_t)(uintptr_t)ticket.sival_ptr;
    /* It may have been reaped since; and libvirt's QEMU is libvirt's to place. */
    if (waitid(P_PID, monitor, &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT) < 0)
        return;
    char text[16];
    snprintf(text, sizeof text, "%d", monitor);
    write_to(group, "cgroup.procs", text);
}

void cpu_share_enrol(struct cpu_share *share, int group, pid_t monitor)
{
    /* By value, since the thread may outlive the instance. */
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD,
        .sigev_notify_function = join,
        .sigev_value.sival_ptr = (void *)((uintptr_t)group << 32 | (uint32_t)monitor),
    };
    clockid_t cpu_time;
    share->has_timer = group >= 0 && monitor > 0 && clock_getcpuclockid(monitor, &cpu_time) == 0 &&
                       timer_create(cpu_time, &event, &share->timer) == 0;
    if (share->has_timer)
        timer_settime(share->timer, 0, &(struct itimerspec){.it_value.tv_nsec = HEAD_START}, NULL);
}

void cpu_share_forget(struct cpu_share *share)
{
    if (share->has_timer)
        timer_delete(share->timer);
}
