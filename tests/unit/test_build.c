/* Unlucky moments between a save and its deploy. A stand-in for a call of libc's picks each. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/files.h"
#include "app/jobs.h"
#include "cli/state.h"
#include "cli/watch.h"
#include "state/objects.h"

static char folder[] = "/tmp/sure-build-XXXXXX";

static int enter_folder(void **state)
{
    (void)state;
    state_option = "state";
    return !mkdtemp(folder) || chdir(folder) || mkdir("app", 0700);
}

static int remove_folder(void **state)
{
    (void)state;
    return files_remove_folder(folder);
}

int sigwaitinfo(const sigset_t *set, siginfo_t *info)
{
    int received = sigtimedwait(set, info, &(struct timespec){0});
    if (received < 0)
        fail_msg("it would wait for ever");
    return received;
}

static void a_job_that_failed_while_it_waited_is_reaped(void **state)
{
    (void)state;
    struct sandbox broken = {"/nonexistent", folder, NULL};
    struct job job = {.argv = (char *[]){"true", NULL}};
    sigset_t before, held;
    jobs_hold_signals(&before);
    jobs_get_ready(&job, &broken);
    assert_true(job.is_waiting);
    assert_int_equal(waitid(P_PID, job.pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    sigprocmask(SIG_SETMASK, &before, &held); /* SIGCHLD is lost, as to an earlier batch */
    sigprocmask(SIG_SETMASK, &held, NULL);
    assert_false(jobs_run(&job, 1, &broken));
    assert_true(job.failed);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

static bool spent_went_under_lock;

int remove(const char *filename)
{
    if (!strcmp(basename(filename), ".spent")) {
        int other_build = open("state/images/a", O_RDONLY);
        spent_went_under_lock = other_build >= 0 && flock(other_build, LOCK_EX | LOCK_NB);
        close(other_build);
    }
    return unlink(filename) && rmdir(filename) ? -1 : 0;
}

/* Or it might take the next build's, which has the same name. */
static void a_build_removes_its_scratch_folder_before_the_next_may_start(void **state)
{
    (void)state;
    assert_true(state_build(&(struct app){.name = "a", .folder = folder}));
    state_end_build();
    assert_true(spent_went_under_lock);
}

static bool late_is_watched;

int inotify_add_watch(int fd, const char *name, uint32_t mask)
{
    if (!strcmp(name, "app"))
        assert_int_equal(mkdir("app/late", 0700), 0);
    late_is_watched |= !strcmp(name, "app/late");
    return (int)syscall(SYS_inotify_add_watch, fd, name, mask);
}

/* No event tells of it, and its parent's count of links, which FTS_NOSTAT trusts, is stale. */
static void a_folder_made_just_before_its_parent_is_watched_is_watched_too(void **state)
{
    (void)state;
    assert_true(watch_open((struct words){(const char *[]){"app"}, 1}));
    assert_true(late_is_watched);
}

static struct timespec stopped_at;

int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    *tp = stopped_at;
    return stopped_at.tv_sec ? 0 : (int)syscall(SYS_clock_gettime, clock_id, tp);
}

/* A second write through a mapping leaves ctime alone, as does any write within one tick. */
static void an_image_written_again_in_the_tick_of_its_deploy_is_seen_to_differ(void **state)
{
    (void)state;
    int fd = open("image", O_RDWR | O_CREAT, 0600);
    assert_int_equal(ftruncate(fd, 4096), 0);
    char *image = mmap(NULL, 4096, PROT_WRITE, MAP_SHARED, fd, 0);
    image[0] = 'a';
    struct stat status;
    assert_int_equal(fstat(fd, &status), 0);
    stopped_at = status.st_ctim;
    char *hash = objects_add("state", "image", false);
    assert_true(hash && objects_match("state", hash, "image"));
    image[0] = 'b';
    stopped_at.tv_sec += 60;
    assert_false(objects_match("state", hash, "image"));
    stopped_at.tv_sec = 0;
    free(hash);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_job_that_failed_while_it_waited_is_reaped),
        cmocka_unit_test(a_build_removes_its_scratch_folder_before_the_next_may_start),
        cmocka_unit_test(a_folder_made_just_before_its_parent_is_watched_is_watched_too),
        cmocka_unit_test(an_image_written_again_in_the_tick_of_its_deploy_is_seen_to_differ),
    };
    return cmocka_run_group_tests(tests, enter_folder, remove_folder);
}
