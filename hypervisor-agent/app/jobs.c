#include "app/jobs.h"

#include "app/text.h"
#include "app/words.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <spawn.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define SIGNAL_STATUS 128 /* bubblewrap exits with this plus the signal that ended its program */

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

/*
 * Each job leads a session, so that it has no terminal, and one kill reaches the programs that it
 * started too. It inherits neither our environment nor our descriptors.
 */
static int spawn(struct job *job, const struct sandbox *sandbox)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, job->output, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, job->output, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);
    char **argv = sandbox_command(sandbox, job->argv);
    int error = posix_spawn(&job->pid, argv[0], &actions, &attributes, argv, (char *[]){NULL});
    words_free(argv);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

static bool start(struct job *job, const struct sandbox *sandbox)
{
    job->output = memfd_create("job output", MFD_CLOEXEC);
    if (job->output < 0)
        return text_complain("cannot keep the output of %s: %s", job->argv[0], strerror(errno));
    int error = spawn(job, sandbox);
    if (!error)
        return true;
    close(job->output);
    job->pid = 0;
    return text_complain("cannot run " SANDBOX_PROGRAM ", the build's sandbox: %s; install it with "
                         "'apt install bubblewrap'",
                         strerror(error));
}

static void pass_output_on(int output)
{
    char buffer[BUFSIZ];
    ssize_t got;
    for (off_t at = 0; (got = pread(output, buffer, sizeof buffer, at)) > 0; at += got)
        fwrite(buffer, 1, got, stderr);
}

/* The sandbox's first process is in the group, and is the last of the sandbox's to exit. */
static void end_group(struct job *job)
{
    kill(-job->pid, SIGKILL);
    while (waitpid(-job->pid, NULL, 0) > 0)
        continue;
    job->pid = 0;
}

/* Returns whether the job has just ended. */
static bool reap(struct job *job)
{
    siginfo_t end = {0};
    if (!job->pid || waitid(P_PID, job->pid, &end, WEXITED | WNOHANG | WNOWAIT) || !end.si_pid)
        return false;
    end_group(job);
    pass_output_on(job->output);
    int signal_number = end.si_code == CLD_EXITED ? end.si_status - SIGNAL_STATUS : end.si_status;
    if (signal_number > 0)
        text_complain("%s was ended by a signal: %s", job->argv[0], strsignal(signal_number));
    job->failed = end.si_status != 0;
    job->blameless = job->failed && sandbox_explain(job->output, job->argv[0], job->package);
    close(job->output);
    return true;
}

static void kill_all(struct job *jobs, size_t count)
{
    for (struct job *job = jobs; job < jobs + count; job++) {
        if (!job->pid)
            continue;
        end_group(job);
        close(job->output);
    }
}

bool jobs_run(struct job *jobs, size_t count, const struct sandbox *sandbox)
{
    /* Adopt the orphans, so that we know when the last one has stopped writing files. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    sigset_t held = held_signals();
    size_t cores = core_count(), started = 0, running = 0;
    bool ok = true;
    while (running || (ok && started < count)) {
        if (ok && started < count && running < cores) {
            ok = start(&jobs[started++], sandbox);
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
    prctl(PR_SET_CHILD_SUBREAPER, 0);
    return ok;
}
