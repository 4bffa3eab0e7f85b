#include "app/jobs.h"

#include "app/session.h"
#include "app/text.h"
#include "app/words.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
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
    sigset_t held = held_signals();
    sigprocmask(SIG_BLOCK, &held, before);
}

static size_t core_count(void)
{
    cpu_set_t cores;
    return sched_getaffinity(0, sizeof cores, &cores) ? 1 : CPU_COUNT(&cores);
}

static bool start(struct job *job, const struct sandbox *sandbox)
{
    if (access(SANDBOX_PROGRAM, X_OK) < 0)
        return text_complain("cannot run " SANDBOX_PROGRAM ", the build's sandbox: %s; install it "
                             "with 'apt install bubblewrap'",
                             strerror(errno));
    job->output = memfd_create("job output", MFD_CLOEXEC);
    if (job->output < 0)
        return text_complain("cannot keep the output of %s: %s", job->argv[0], strerror(errno));
    char **command = sandbox_command(sandbox, job->extras, job->argv);
    pid_t pid = job->is_unconfined ? session_start(job->argv, environ, job->output)
                                   : session_start(command, (char *[]){NULL}, job->output);
    words_free(command);
    if (pid < 0) {
        close(job->output);
        return text_complain("cannot start %s: %s", job->argv[0], strerror(-pid));
    }
    job->pid = pid;
    return true;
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
    siginfo_t end = {0};
    if (!job->pid || waitid(P_PID, job->pid, &end, WEXITED | WNOHANG | WNOWAIT) || !end.si_pid)
        return false;
    session_end(job->pid);
    job->pid = 0;
    pass_output_on(job->output);
    int signal_number =
        end.si_code == CLD_EXITED ? end.si_status - SESSION_SIGNALLED : end.si_status;
    if (signal_number > 0)
        text_complain("%s was ended by a signal: %s", job->argv[0], strsignal(signal_number));
    job->failed = end.si_status != 0;
    job->succeeded = !job->failed;
    job->blameless = job->failed && sandbox_explain(job->output, job->argv[0], job->package);
    close(job->output);
    return true;
}

static void kill_all(struct job *jobs, size_t count)
{
    for (struct job *job = jobs; job < jobs + count; job++) {
        if (!job->pid)
            continue;
        session_end(job->pid);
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
        if (ok && started < count && jobs[started].is_spared) {
            started++;
            continue;
        }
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
