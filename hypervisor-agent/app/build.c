#include "app/build.h"

#include "abi/bounds.h"
#include "app/bundle.h"
#include "app/compiler.h"
#include "app/files.h"
#include "app/jobs.h"
#include "app/language.h"
#include "app/libraries.h"
#include "app/text.h"
#include "host/host.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static char *image_path(const char *folder, const struct app_function *function)
{
    return host_format("%s/%s.img", folder, function->name);
}

enum step { PREPARE, GATHER };

static bool take_step(enum step step, const struct app *app, struct compiler_options options)
{
    for (struct app_function *f = app->functions; f < app->functions + app->function_count; f++)
        for (const struct language *const *language = languages; *language; language++) {
            typeof((*language)->prepare) take =
                step == PREPARE ? (*language)->prepare : (*language)->gather;
            if (take && language_is_used(*language, f) && !take(app, f, options))
                return false;
        }
    return true;
}

static bool bundle_all(const struct app *app, struct compiler_options options)
{
    bool ok = true;
    for (size_t i = 0; ok && i < app->function_count; i++) {
        const struct app_function *function = &app->functions[i];
        ok = !function->file_count || language_makes_bundle(function) ||
             bundle_write(app, function, options, NULL);
    }
    return ok;
}

static bool find_libraries(const struct app *app, struct compiler_options options)
{
    for (size_t i = 0; i < app->function_count; i++)
        if (!libraries_check(app, &app->functions[i]))
            return false;
    struct job *jobs = host_calloc(app->function_count, sizeof *jobs);
    size_t count = 0;
    for (size_t i = 0; i < app->function_count; i++)
        if (app->functions[i].library_count)
            jobs[count++] = compiler_look_up_libraries(&app->functions[i], options);
    return compiler_run(app, jobs, count, options);
}

/* In nanoseconds, or 0 if it is missing. */
static uint64_t time_of_change(const struct app *app, const char *source)
{
    char *path = host_format("%s/%s", app->folder, source);
    struct stat status = {0};
    lstat(path, &status);
    free(path);
    return status.st_ctim.tv_sec * SURE_SECOND + status.st_ctim.tv_nsec;
}

/*
 * `link` is the first of an array, with one for each function that has sources. The newest source
 * is likeliest to be the edit, so it and its link go ahead of the look at all else.
 */
static bool compile_all(const struct app *app, struct job *link, struct compiler_options options)
{
    size_t count = app->function_count;
    for (size_t i = 0; i < app->function_count; i++)
        count += app->functions[i].source_count;
    struct job *jobs = host_calloc(count, sizeof *jobs), *next = jobs, *newest = NULL;
    uint64_t latest = 0;
    for (struct app_function *f = app->functions; f < app->functions + app->function_count; f++) {
        struct job *first = next;
        if (f->file_count || language_makes_bundle(f))
            *next++ = compiler_assemble_bundle(f, options);
        for (size_t i = 0; i < f->source_count; i++) {
            const struct language *language = language_of_source(f->sources[i]);
            if (!language->compile)
                continue;
            uint64_t changed = time_of_change(app, f->sources[i]);
            newest = changed > latest ? next : newest;
            latest = sure_max(latest, changed);
            *next++ = language->compile(f, i, options);
        }
        while (first < next)
            first++->sequel = link;
        link += f->source_count > 0;
    }
    bool ok = (!newest || batch_start_early(options.batch, newest)) && bundle_all(app, options) &&
              compiler_run_and_keep(app, jobs, next - jobs, options) &&
              (!newest || batch_start_early(options.batch, newest->sequel));
    compiler_free(jobs, next - jobs);
    return ok;
}

/* The node would follow a symlink with its own rights, and wait for ever at a FIFO. */
static bool check_output(const struct app *app, const struct job *link)
{
    struct stat status;
    bool plain = !lstat(link->is_at_home ? link->home : link->product, &status) &&
                 (status.st_mode & ~ACCESSPERMS) == S_IFREG;
    return plain || text_complain("%s/%s did not build: what the linker left is not a plain file",
                                  app->name, link->name);
}

static char *spent;

void build_let_go(void)
{
    if (spent)
        files_remove_folder(spent);
    free(spent);
    spent = NULL;
}

/*
 * A deploy should not wait for its removal, nor for that of the old images in it. It always gets
 * the same name, so the next build removes one that a killed process has left.
 */
static bool put_aside(const char *scratch, const char *folder)
{
    build_let_go();
    spent = host_format("%s/.spent", folder);
    return !rename(scratch, spent);
}

static bool move_image(const char *fresh, const char *path)
{
    /* ext4 writes a file out at once if it replaces another, but not if the two swap names. */
    struct stat old;
    return (!lstat(path, &old) && S_ISREG(old.st_mode) &&
            !renameat2(AT_FDCWD, fresh, AT_FDCWD, path, RENAME_EXCHANGE)) ||
           !rename(fresh, path) ||
           text_complain("cannot write %s: %s; move it away, or choose another folder", path,
                         strerror(errno));
}

static struct job plan_link(struct app_function *function, struct compiler_options options,
                            const char *folder)
{
    char *fresh = image_path(options.sandbox->scratch, function);
    struct job link = compiler_link(function, options, fresh);
    free(fresh);
    link.home = options.sanitize
                    ? (function->sanitized = host_format("%s.sanitized", function->image))
                    : (function->image = image_path(folder, function));
    return link;
}

static bool make_images(struct app *app, struct compiler_options options, const char *folder)
{
    struct job *links = host_calloc(app->function_count, sizeof *links);
    size_t count = 0;
    for (size_t i = 0; i < app->function_count; i++)
        if (app->functions[i].source_count)
            links[count++] = plan_link(&app->functions[i], options, folder);
    bool ok = compile_all(app, links, options) && compiler_run_and_keep(app, links, count, options);
    for (size_t i = 0; ok && i < count; i++)
        ok = check_output(app, &links[i]);
    for (size_t i = 0; ok && i < count; i++)
        ok = links[i].is_at_home || move_image(links[i].product, links[i].home);
    compiler_free(links, count);
    return ok;
}

static bool fail_folder(const char *folder, int error)
{
    return text_complain("cannot write images into %s: %s; choose another folder", folder,
                         strerror(error));
}

struct purpose {
    bool sanitize;
    const char *cache; /* its name among the images, or NULL for none */
};

/* The scratch folder is beside the images, because a rename cannot cross file systems. */
static bool build_through_scratch(struct app *app, const char *folder, const char *state,
                                  struct purpose purpose)
{
    char *scratch = host_format("%s/.build-XXXXXX", folder);
    bool ok = mkdtemp(scratch) || fail_folder(folder, errno);
    if (ok) {
        struct sandbox sandbox = {app->folder, scratch, state};
        char *kept = purpose.cache ? host_format("%s/%s", folder, purpose.cache) : NULL;
        struct batch batch = {.cache = cache_open(kept, &sandbox), .sandbox = &sandbox};
        struct compiler_options options = {&sandbox, purpose.sanitize, &batch};
        ok = take_step(PREPARE, app, options) && find_libraries(app, options) &&
             take_step(GATHER, app, options) && make_images(app, options, folder);
        batch_end(&batch);
        cache_close(batch.cache, ok);
        free(kept);
        if (!ok || !purpose.cache || !put_aside(scratch, folder))
            files_remove_folder(scratch);
    }
    free(scratch);
    return ok;
}

/* The sandbox hides a state folder in the app's folder, but the node itself reads a `binary`. */
static bool keeps_out_of_state(const struct app *app, const char *state)
{
    if (!state || !files_is_inside(app->folder, state))
        return true;
    if (!strcmp(app->folder, state))
        return text_complain("%s is both the app's folder and the state folder; choose another "
                             "with --state DIR",
                             state);
    char image[PATH_MAX];
    for (struct app_function *f = app->functions; f < app->functions + app->function_count; f++) {
        if (f->source_count || !f->image)
            continue;
        if (!realpath(f->image, image))
            return text_complain("cannot find %s: %s", f->image, strerror(errno));
        if (files_is_inside(state, image))
            return text_complain("the image of %s/%s lies in the state folder; copy it out",
                                 app->name, f->name);
    }
    return true;
}

static bool build(struct app *app, const char *folder, const char *state_path,
                  struct purpose purpose)
{
    int error = files_make_folder(folder, 0777);
    if (error)
        return fail_folder(folder, -error);
    char absolute[PATH_MAX]; /* the compiler runs elsewhere */
    if (!realpath(folder, absolute))
        return fail_folder(folder, errno);
    char resolved[PATH_MAX];
    const char *state = state_path ? realpath(state_path, resolved) : NULL;
    if (!keeps_out_of_state(app, state))
        return false;

    sigset_t before;
    jobs_hold_signals(&before);
    bool ok = build_through_scratch(app, absolute, state, purpose);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return ok;
}

bool build_app(struct app *app, const char *folder, const char *state)
{
    return build(app, folder, state, (struct purpose){.cache = ".cache"});
}

bool build_for_export(struct app *app, const char *folder, const char *state)
{
    return build(app, folder, state, (struct purpose){0});
}

bool build_sanitized(struct app *app, const char *state)
{
    char *image = NULL;
    for (struct app_function *f = app->functions; f < app->functions + app->function_count; f++) {
        if (f->kind != SERVICE_INSTANCE)
            continue;
        if (!f->source_count)
            text_complain("%s/%s has no sources, so it runs without sanitizers", app->name,
                          f->name);
        else if (!image)
            image = host_format("%s", f->image);
    }
    bool ok =
        !image || build(app, dirname(image), state, (struct purpose){true, ".cache-sanitized"});
    free(image);
    return ok;
}
