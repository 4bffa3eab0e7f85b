/*
 * Shares the CPU by domain. Each has a cgroup, sure-PID-DOMAIN, beneath the agent's own. The agent
 * and the gateway stay where they are, and weigh as much as a domain. Nothing else is moved, and no
 * limit is set.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <time.h>

/* What moves one monitor into its domain's group. Zeroed, it does nothing. */
struct cpu_share {
    timer_t timer;
    bool has_timer;
};

/* Also removes the groups of nodes that were killed. */
void cpu_share_open(void);
/* Once every monitor has exited. */
void cpu_share_close(void);

/*
 * Returns a new domain's group, or -errno where the agent may not make one. That matters only
 * between domains, so it says so once there is a second.
 */
int cpu_share_add_domain(const char *name);
/* Once its monitors have exited. */
void cpu_share_remove_domain(const char *name, int group);

/* Has a monitor join a group as soon as it has used more CPU than a start takes. */
void cpu_share_enrol(struct cpu_share *share, int group, pid_t monitor);
void cpu_share_forget(struct cpu_share *share);
