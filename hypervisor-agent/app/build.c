#include "app/build.h"

#include "app/compiler.h"
#include "app/files.h"
#include "app/jobs.h"
#include "app/text.h"
#include "host/host.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char *image_path(const char *folder, const struct app_function *function)
{
    return host_format("%s/%s.img", folder, function->name);
}

static bool compile_all(const struct app *app, const char *scratch)
{
    struct job *jobs = host_calloc(app->function_count, sizeof *jobs);
    for (size_t i = 0; i < app->function_count; i++) {
        char *image = image_path(scratch, &app->functions[i]);
        jobs[i] = compiler_job(&app->functions[i], image);
        free(image);
    }
    bool ok = jobs_run(jobs, app->function_count, app->folder, scratch);
    for (size_t i = 0; i < app->function_count; i++) {
        if (jobs[i].failed)
            text_complain("%s/%s did not compile; fix the errors above, whose paths start from %s",
                          app->name, app->functions[i].name, app->folder);
        compiler_free_job(&jobs[i]);
    }
    free(jobs);
    return ok;
}

static bool move_image(struct app_function *function, const char *scratch, const char *folder)
{
    char *fresh = image_path(scratch, function);
    function->image = image_path(folder, function);
    bool ok = !rename(fresh, function->image) ||
              text_complain("cannot write %s: %s; move it away, or choose another folder",
                            function->image, strerror(errno));
    free(fresh);
    return ok;
}

static bool fail_folder(const char *folder, int error)
{
    return text_complain("cannot write images into %s: %s; choose another folder", folder,
                         strerror(error));
}

/* The scratch folder is beside the images, because a rename cannot cross file systems. */
static bool build_through_scratch(struct app *app, const char *folder)
{
    char *scratch = host_format("%s/.build-XXXXXX", folder);
    bool ok = mkdtemp(scratch) || fail_folder(folder, errno);
    if (ok) {
        ok = compile_all(app, scratch);
        for (size_t i = 0; ok && i < app->function_count; i++)
            ok = move_image(&app->functions[i], scratch, folder);
        files_remove_folder(scratch);
    }
    free(scratch);
    return ok;
}

bool build_app(struct app *app, const char *folder)
{
    int error = files_make_folder(folder, 0777);
    if (error)
        return fail_folder(folder, -error);
    char absolute[PATH_MAX]; /* the compiler runs elsewhere */
    if (!realpath(folder, absolute))
        return fail_folder(folder, errno);

    sigset_t before;
    jobs_hold_signals(&before);
    bool ok = build_through_scratch(app, absolute);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ok;
}
