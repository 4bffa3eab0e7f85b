/* The build's cache, where a save falls between two of its steps. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "app/batch.h"
#include "app/files.h"
#include "app/inputs.h"
#include "host/host.h"

static char folder[] = "/tmp/sure-cache-XXXXXX";

static void save(const char *path, const char *text)
{
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && !fclose(file));
}

/* Two jobs read the header, and the first its source too. Returns whether the first had to run. */
static bool build(const char *header_after_first)
{
    char script[] = "cat \"$@\" >\"$0\"; echo \"x: $*\" >\"$0\"" INPUTS_OF_COMPILER;
    char *app = host_format("%s/app", folder), *scratch = host_format("%s/scratch", folder);
    char *first = host_format("%s/first", scratch), *second = host_format("%s/second", scratch);
    struct job jobs[] = {
        {.argv = (char *[]){"/bin/sh", "-c", script, first, "header", "source", NULL},
         .product = first},
        {.argv = (char *[]){"/bin/sh", "-c", script, second, "header", NULL}, .product = second},
    };
    jobs[0].is_unconfined = jobs[1].is_unconfined = true; /* a sandbox needs an installed SURE */
    assert_int_equal(mkdir(scratch, 0700), 0);
    struct sandbox sandbox = {app, scratch, NULL};
    struct batch batch = {.cache = cache_open("../cache", &sandbox), .sandbox = &sandbox};
    assert_true(batch_start_early(&batch, &jobs[0]));
    if (header_after_first) {
        assert_true(jobs[0].has_started);
        assert_int_equal(waitid(P_PID, jobs[0].pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
        save("header", header_after_first);
    }
    usleep(20000); /* a file that is as new as a job is not trusted in any case */
    assert_true(batch_run(&batch, jobs, 2));
    cache_close(batch.cache, true);
    assert_int_equal(files_remove_folder(scratch), 0);
    free(first), free(second), free(scratch), free(app);
    return !jobs[0].is_spared;
}

static void a_save_between_the_early_job_and_the_look_at_the_others_is_not_lost(void **state)
{
    (void)state;
    jobs_hold_signals(&(sigset_t){0});
    assert_false(!mkdtemp(folder) || chdir(folder) || mkdir("app", 0700) || chdir("app"));
    save("header", "apple");
    save("source", "one");
    usleep(20000);
    assert_true(build(NULL));
    assert_false(build(NULL));

    save("source", "two");
    assert_true(build("mango"));
    assert_true(build(NULL));
    assert_int_equal(files_remove_folder(folder), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_save_between_the_early_job_and_the_look_at_the_others_is_not_lost),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
