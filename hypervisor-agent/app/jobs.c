#include "app/jobs.h"

#include "app/text.h"
#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static sigset_t held_signals(void)
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGTERM};
    sigset_t held;
    sigemptyset(&held);
    sigaddset(&held, SIGCHLD);
    for (size_t i = 0; i < sizeof fatal / sizeof *fatal; i++) {
        /* Holding an ignored signal would deliver it, and so undo nohup. */
        struct sigaction action;
        if (!sigaction(fatal[i], NULL, &action) && action.sa_handler != SIG_IGN)
            sigaddset(&held, fatal[i]);
    }
    return held;
}

void jobs_hold_signals(sigset_t *before)
{
    signal(SIGCHLD, SIG_DFL); /* if our parent ignored it, we would never hear of an exit */
    sigset_t held = held_signals();
    sigprocmask(SIG_BLOCK, &held, before);
}

static size_t core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}

/* Ours, with `setting` in place of TMPDIR. The caller frees only the array. */
static char **environment_with_tmpdir(char *setting)
{
    size_t count = 0, kept = 0;
    while (environ[count])
        count++;
    char **environment = host_calloc(count + 2, sizeof *environment);
    for (size_t i = 0; i < count; i++)
        if (strncmp(environ[i], "TMPDIR=", strlen("TMPDIR=")) != 0)
            environment[kept++] = environ[i];
    environment[kept] = setting;
    return environment;
}

/* Each job leads a process group, so that one kill reaches the programs that it started too. */
static int spawn(struct job *job, const char *folder, char **environment)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, job->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, job->output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addchdir_np(&actions, folder);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK);
    int error =
        posix_spawnp(&job->pid, job->argv[0], &actions, &attributes, job->argv, environment);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool start(struct job *job, const char *folder, char **environment)
{
    job->output = memfd_create("job output", MFD_CLOEXEC);
    if (job->output < 0)
        return text_complain("cannot keep the output of %s: %s", job->argv[0], strerror(errno));
    int error = spawn(job, folder, environment);
    if (!error)
        return true;
    close(job->output);
    job->pid = 0;
    return text_complain("cannot run %s: %s; install it with 'apt install %s'", job->argv[0],
                         strerror(error), job->package);
}

static void pass_output_on(int output)
{
    char buffer[BUFSIZ];
    ssize_t got;
    for (off_t at = 0; (got = pread(output, buffer, sizeof buffer, at)) > 0; at += got)
        fwrite(buffer, 1, got, stderr);
}

/* Returns whether the job has just ended. */
static bool reap(struct job *job)
{
    int status;
    if (!job->pid || waitpid(job->pid, &status, WNOHANG) <= 0)
        return false;
    pass_output_on(job->output);
    close(job->output);
    if (WIFSIGNALED(status))
        text_complain("%s was ended by a signal: %s", job->argv[0], strsignal(WTERMSIG(status)));
    job->failed = status != 0;
    job->pid = 0;
    return true;
}

static void kill_all(struct job *jobs, size_t count)
{
    /* Adopt the orphans, so that we know when the last one has stopped writing files. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (struct job *job = jobs; job < jobs + count; job++) {
        if (!job->pid)
            continue;
        kill(-job->pid, SIGKILL);
        while (waitpid(-job->pid, NULL, 0) > 0)
            continue;
        close(job->output);
    }
    prctl(PR_SET_CHILD_SUBREAPER, 0);
}

bool jobs_run(struct job *jobs, size_t count, const char *folder, const char *scratch)
{
    char *tmpdir = host_format("TMPDIR=%s", scratch);
    char **environment = environment_with_tmpdir(tmpdir);
    sigset_t held = held_signals();
    size_t cores = core_count(), started = 0, running = 0;
    bool ok = true;
    while (running || (ok && started < count)) {
        if (ok && started < count && running < cores) {
            ok = start(&jobs[started++], folder, environment);
            running += ok;
            continue;
        }
        int received = sigwaitinfo(&held, NULL);
        if (received > 0 && received != SIGCHLD) {
            kill_all(jobs, started);
            raise(received); /* it stays held until the caller has cleaned up */
            ok = false;
            break;
        }
        for (size_t i = 0; i < started; i++) {
            running -= reap(&jobs[i]);
            ok = ok && !jobs[i].failed;
        }
    }
    free(environment);
    free(tmpdir);
    return ok;
}
