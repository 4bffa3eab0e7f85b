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
#include <sys/queue.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define PREFIX "sure-"
/* An empty group. It tells the last node to leave that a node turned the controller on. */
#define MARKER "sure-enabled-cpu"
#define HEAD_START (10 * SURE_MS) /* of CPU time */

struct group {
    int folder; /* locked, which speaks for us to a node in another pid namespace */
    SLIST_ENTRY(group) entry;
};

static SLIST_HEAD(, group) groups;
static int own_group = -1;
static char *own_path;
static bool is_v2;
static size_t domains;

static bool write_to(int group, const char *name, const char *text)
{
    int file = openat(group, name, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = write(file, text, strlen(text)) >= 0;
    close(file);
    return written;
}

static int lock_group(const char *name)
{
    int group = openat(own_group, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (group < 0 || flock(group, LOCK_EX | LOCK_NB) == 0)
        return group;
    close(group);
    return -1;
}

/* The kernel refuses while the group holds a process. */
static bool remove_group(const char *name)
{
    return unlinkat(own_group, name, AT_REMOVEDIR) == 0;
}

/* The pid in PREFIX PID-DOMAIN, or 0 for any other name. */
static pid_t maker_of(const char *name)
{
    if (strncmp(name, PREFIX, strlen(PREFIX)) != 0)
        return 0;
    char *end;
    pid_t pid = (pid_t)strtol(name + strlen(PREFIX), &end, 10);
    return pid > 0 && *end == '-' ? pid : 0;
}

static bool remove_if_abandoned(const char *name, pid_t maker)
{
    bool lives = maker != getpid() && (kill(maker, 0) == 0 || errno != ESRCH);
    int group = lives ? -1 : lock_group(name);
    if (group < 0)
        return false;
    close(group);
    return remove_group(name);
}

/* Undoes what every node that has gone did here. */
static void sweep(void)
{
    bool in_use = false;
    struct dirent **entries = NULL;
    for (int i = scandirat(own_group, ".", &entries, NULL, NULL); i-- > 0; free(entries[i])) {
        pid_t maker = maker_of(entries[i]->d_name);
        in_use |= maker && !remove_if_abandoned(entries[i]->d_name, maker);
    }
    free(entries);
    if (!in_use && remove_group(MARKER))
        write_to(own_group, "cgroup.subtree_control", "-cpu");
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
        own_group = open(own_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

void cpu_share_open(void)
{
    find_own_group();
    sweep();
}

void cpu_share_close(void)
{
    for (struct group *group; (group = SLIST_FIRST(&groups)); free(group)) {
        SLIST_REMOVE_HEAD(&groups, entry);
        close(group->folder);
    }
    sweep();
}

/*
 * In v2 a group that holds processes, as the agent's does, can hand the controller only to threaded
 * groups. Whole processes may join those all the same.
 */
static bool give_controller(int group)
{
    if (!write_to(group, "cgroup.type", "threaded"))
        return false;
    return faccessat(group, "cpu.weight", F_OK, 0) == 0 ||
           (write_to(own_group, "cgroup.subtree_control", "+cpu") &&
            (mkdirat(own_group, MARKER, 0755) == 0 || errno == EEXIST));
}

/* Returns its folder or -errno. */
static int make_group(const char *name)
{
    if (own_group < 0)
        return -ENOENT;
    /* One of ours is left if the kernel would not yet remove it. */
    if (mkdirat(own_group, name, 0755) < 0 && errno != EEXIST)
        return -errno;
    int folder = lock_group(name);
    if (folder < 0 || (is_v2 && !give_controller(folder))) {
        int error = -errno;
        if (folder >= 0)
            close(folder);
        remove_group(name);
        return error;
    }
    struct group *group = host_calloc(1, sizeof *group);
    group->folder = folder;
    SLIST_INSERT_HEAD(&groups, group, entry);
    return folder;
}

static char *group_name_of(const char *domain)
{
    return host_format(PREFIX "%d-%s", getpid(), domain);
}

int cpu_share_add_domain(const char *name)
{
    static bool complained;
    char *group_name = group_name_of(name);
    int group = make_group(group_name);
    free(group_name);
    if (++domains > 1 && group < 0 && !complained) {
        complained = true;
        text_complain("CPU is not shared by domain: cannot make a cgroup with the cpu controller "
                      "in %s (%s); start the node under `systemd-run --user --scope -p "
                      "Delegate=yes`",
                      own_path ? own_path : "/sys/fs/cgroup", strerror(-group));
    }
    return group;
}

void cpu_share_remove_domain(const char *name, int group)
{
    domains--;
    if (group < 0)
        return;
    struct group *own = SLIST_FIRST(&groups);
    while (own->folder != group)
        own = SLIST_NEXT(own, entry);
    SLIST_REMOVE(&groups, own, group, entry);
    free(own);
    char *group_name = group_name_of(name);
    remove_group(group_name);
    free(group_name);
    close(group);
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
