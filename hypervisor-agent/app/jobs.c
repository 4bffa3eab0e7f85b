#include "app/jobs.h"

#include "app/session.h"
#include "app/text.h"
#include "app/words.h"

#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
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

/* With a `brake`, the job waits in its sandbox for that pipe's end. Returns 0 or -errno. */
static int spawn(struct job *job, const struct sandbox *sandbox, int brake)
{
    job->output = memfd_create("job output", MFD_CLOEXEC);
    if (job->output < 0)
        return -errno;
    char *const waiting[] = {"--block-fd", SESSION_EXTRA_FD_TEXT, NULL};
    char **command = sandbox_command(sandbox, brake < 0 ? job->extras : waiting, job->argv);
    pid_t pid = job->is_unconfined ? session_start(job->argv, environ, job->output, -1)
                                   : session_start(command, (char *[]){NULL}, job->output, brake);
    words_free(command);
    if (pid < 0) {
        close(job->output);
        return pid;
    }
    job->pid = pid;
    return 0;
}

void jobs_get_ready(struct job *job, const struct sandbox *sandbox)
{
    int ends[2];
    if (job->pid || job->extras || job->is_unconfined || pipe2(ends, O_CLOEXEC))
        return;
    job->roots = sandbox_roots(sandbox);
    job->is_waiting = !spawn(job, sandbox, ends[0]);
    job->brake = ends[1];
    close(ends[0]);
    if (!job->is_waiting)
        close(job->brake);
}

void jobs_cancel(struct job *job)
{
    if (!job->pid)
        return;
    session_end(job->pid);
    close(job->output);
    if (job->is_waiting)
        close(job->brake);
    job->pid = 0;
    job->is_waiting = false;
}

/* Not if it would read files that have been replaced, while the cache looks at the new ones. */
static bool release(struct job *job, const struct sandbox *sandbox)
{
    struct digest roots = sandbox_roots(sandbox);
    if (digest_compare(&roots, &job->roots)) {
        jobs_cancel(job);
        return false;
    }
    close(job->brake);
    job->is_waiting = false;
    raise(SIGCHLD); /* it may have failed while an earlier batch took the signal */
    return true;
}

static bool start(struct job *job, const struct sandbox *sandbox)
{
    if (access(SANDBOX_PROGRAM, X_OK) < 0)
        return text_complain("cannot run " SANDBOX_PROGRAM ", the build's sandbox: %s; install it "
                             "with 'apt install bubblewrap'",
                             strerror(errno));
    int error = job->is_waiting && release(job, sandbox) ? 0 : spawn(job, sandbox, -1);
    job->has_started = !error;
    return !error || text_complain("cannot start %s: %s", job->argv[0], strerror(-error));
}

bool jobs_start_early(struct job *job, const struct sandbox *sandbox)
{
    bool ok = start(job, sandbox);
    if (ok && job->sequel && core_count() > 1)
        jobs_get_ready(job->sequel, sandbox);
    return ok;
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
    if (!job->pid || job->is_waiting ||
        waitid(P_PID, job->pid, &end, WEXITED | WNOHANG | WNOWAIT) || !end.si_pid)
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

bool jobs_run(struct job *jobs, size_t count, const struct sandbox *sandbox)
{
    sigset_t held = held_signals();
    size_t cores = core_count(), started = 0, running = 0;
    struct job *sequel = NULL;
    for (size_t i = 0; i < count; i++)
        running += jobs[i].has_started;
    bool ok = true;
    while (running || (ok && started < count)) {
        if (ok && started < count && (jobs[started].is_spared || jobs[started].has_started)) {
            started++;
            continue;
        }
        if (ok && started < count && running < cores) {
            sequel = jobs[started].sequel;
            ok = start(&jobs[started++], sandbox);
            running += ok;
            continue;
        }
        if (ok && sequel && running < cores)
            jobs_get_ready(sequel, sandbox);
        int received = sigwaitinfo(&held, NULL);
        if (received > 0 && received != SIGCHLD) {
            raise(received); /* it stays held until the caller has cleaned up */
            ok = false;
            break;
        }
        for (size_t i = 0; i < count; i++) {
            running -= reap(&jobs[i]);
            ok = ok && !jobs[i].failed;
        }
    }
    for (size_t i = 0; i < count; i++)
        jobs_cancel(&jobs[i]);
    return ok;
}
