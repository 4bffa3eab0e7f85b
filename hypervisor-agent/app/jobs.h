/* Runs programs side by side, one to a core, and passes each one's output on in one piece. */
#pragma once

#include "abi/bounds.h"
#include "app/sandbox.h"

#include <fcntl.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

#define JOB_MAX_PRODUCT ((off_t)SURE_GIB)
/* A job may have left anything under a name in the scratch folder. */
#define JOB_OPEN_WARILY (O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC)

struct job {
    const char *name; /* for the caller to know it by */
    char **argv;
    char **extras;       /* NULL, or more options for bubblewrap: what else it sees */
    const char *package; /* the Debian package that has argv[0] */
    char *product;       /* NULL, or the one file that it makes, which the cache may supply */
    const char *home;    /* NULL, or where the caller will move that file */
    struct job *sequel;  /* NULL, or one of a later batch that is likely to run if this does */
    bool is_at_home;     /* it is spared, and its product is there already and nowhere else */
    bool needs_no_list;  /* of the files that it reads: its command tells when they change */
    bool is_spared;      /* it is not to be run */
    bool is_unconfined;  /* our own program, which runs outside the sandbox with our environment */
    bool succeeded;      /* it exited with 0 */
    bool failed;         /* it was started, and did not exit with 0 */
    bool blameless;      /* the sandbox failed, and the remedy has been named */

    /* jobs_run's own. */
    bool has_started;
    pid_t pid;
    int output;
    bool is_waiting; /* in its sandbox, until `brake` is closed */
    int brake;
    struct digest roots;
};

/*
 * Holds back the signals that would end this process, so that the caller can clean up first.
 * Setting the mask to `before` again lets a held one take its course.
 */
void jobs_hold_signals(sigset_t *before);

/*
 * Has a job's sandbox made in the background, which takes milliseconds. The job waits there for
 * jobs_run or jobs_cancel.
 */
void jobs_get_ready(struct job *job, const struct sandbox *sandbox);
/* Starts one ahead of the jobs_run that is to see it out. Says why if it cannot. */
bool jobs_start_early(struct job *job, const struct sandbox *sandbox);
/* Harmless on one that is neither waiting nor running. */
void jobs_cancel(struct job *job);

/*
 * Runs the jobs in the sandbox, with their output on standard error.
 * Starts no more after one fails, and kills them all on a held signal. Leaves no process behind,
 * bar a sequel that it has got ready.
 */
bool jobs_run(struct job *jobs, size_t count, const struct sandbox *sandbox);
