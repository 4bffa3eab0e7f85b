/* A client and its server as two processes, each on a CPU that it is given. */
#ifndef BENCH_PAIR_H
#define BENCH_PAIR_H

#include <err.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static inline size_t number(const char *text)
{
    return strtoul(text, NULL, 10);
}

static inline int must(int result, const char *step)
{
    if (result < 0)
        err(1, "%s", step);
    return result;
}

/* A client that polls would never notice by itself. */
static inline void pair_on_server_end(int signal_number)
{
    static const char complaint[] = "the server has gone\n";
    (void)signal_number, (void)!write(STDERR_FILENO, complaint, sizeof complaint - 1);
    _exit(1);
}

/* Returns as fork does. The server gets SIGTERM from pair_stop, or when the client ends. */
static inline pid_t pair_fork(size_t client_cpu, size_t server_cpu)
{
    signal(SIGCHLD, pair_on_server_end);
    pid_t server = must(fork(), "fork");
    if (server == 0)
        must(prctl(PR_SET_PDEATHSIG, SIGTERM), "prctl");
    cpu_set_t set;
    CPU_ZERO(&set);
    CPU_SET(server ? client_cpu : server_cpu, &set);
    must(sched_setaffinity(0, sizeof set, &set), "sched_setaffinity");
    return server;
}

static inline void pair_stop(pid_t server)
{
    signal(SIGCHLD, SIG_DFL);
    kill(server, SIGTERM);
    waitpid(server, NULL, 0);
}

#endif
