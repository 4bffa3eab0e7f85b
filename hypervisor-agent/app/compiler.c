#include "app/compiler.h"

#include "app/inputs.h"
#include "app/language.h"
#include "app/libraries.h"
#include "app/text.h"
#include "app/words.h"
#include "host/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FIXED_WORDS 40 /* in a command, beside the objects and libraries */
#define SANITIZE "-fsanitize=address,undefined"

bool compiler_run_and_keep(const struct app *app, struct job *jobs, size_t count,
                           struct compiler_options options)
{
    bool ok = batch_run(options.batch, jobs, count);
    const char *blamed = NULL;
    for (struct job *job = jobs; job < jobs + count; job++) {
        if (job->failed && !job->blameless && job->name != blamed) {
            blamed = job->name;
            text_complain("%s/%s did not build; fix the errors above, whose paths start from %s",
                          app->name, blamed, app->folder);
        }
    }
    return ok;
}

void compiler_free(struct job *jobs, size_t count)
{
    for (struct job *job = jobs; job < jobs + count; job++) {
        jobs_cancel(job);
        words_free(job->argv);
        free(job->product);
        if (job->extras)
            words_free(job->extras);
    }
    free(jobs);
}

bool compiler_run(const struct app *app, struct job *jobs, size_t count,
                  struct compiler_options options)
{
    bool ok = compiler_run_and_keep(app, jobs, count, options);
    compiler_free(jobs, count);
    return ok;
}

static struct job empty_job(const struct app_function *function, size_t object_count)
{
    size_t words = MAX_FIXED_WORDS + object_count + function->library_count;
    for (const struct language *const *language = languages; *language; language++)
        words += LANGUAGE_MAX_LINK_WORDS;
    return (struct job){
        .name = function->name,
        .argv = host_calloc(words, sizeof(char *)),
        .package = "gcc libc6-dev",
    };
}

char *compiler_object_path(const struct app_function *function, size_t index,
                           struct compiler_options options)
{
    return host_format("%s/%s.%zu.o", options.sandbox->scratch, function->name, index);
}

static char *scratch_path(const char *prefix, const struct app_function *function,
                          struct compiler_options options, const char *ending)
{
    return host_format("%s%s/%s.%s", prefix, options.sandbox->scratch, function->name, ending);
}

char *compiler_bundle_path(const struct app_function *function, struct compiler_options options)
{
    return scratch_path("", function, options, "files.s");
}

/* Has a tool list the files that it reads. `handover` is gcc's option for the tool's own. */
static char **ask_for_inputs(char **end, const struct job *job, const char *handover,
                             const char *option, const char *ending)
{
    end = APPEND(end, handover, option, handover);
    *end++ = host_format("%s%s", job->product, ending);
    return end;
}

struct job compiler_look_up_libraries(const struct app_function *function,
                                      struct compiler_options options)
{
    /* Leaves two files of options for gcc. The shell gets paths only as arguments. */
    static const char script[] = "exec 3>\"$0cflags\" 4>\"$0libs\"; [ $# = 0 ] || "
                                 "{ pkg-config --static --cflags \"$@\" >&3 && "
                                 "pkg-config --static --libs \"$@\" >&4; }";
    struct job job = empty_job(function, 0);
    job.package = "dash";
    char **end = APPEND(job.argv, "sh", "-c", script);
    *end++ = scratch_path("", function, options, "");
    for (size_t i = 0; i < function->library_count; i++)
        if ((*end = libraries_description(function->libraries[i])))
            end++;
    return job;
}

struct job compiler_compile(const char *const *command, const char *package,
                            const struct app_function *function, size_t index,
                            struct compiler_options options)
{
    const char *source = function->sources[index];
    struct job job = empty_job(function, 0);
    job.package = package;
    char **end = APPEND(words_append(job.argv, command), "-c", "-pipe", "-O2", "-g", "-Wall",
                        "-fstack-clash-protection");
    /* A tail call would take its caller out of a backtrace. */
    end = APPEND(end, "-fno-optimize-sibling-calls");
    /* Less optimised, so that mistakes stay in and gdb can show variables. */
    if (options.sanitize)
        end = APPEND(end, SANITIZE, "-Og", "-fno-omit-frame-pointer");
    if (isatty(STDERR_FILENO))
        end = APPEND(end, "-fdiagnostics-color");
    end = APPEND(end, "-I");
    *end++ = host_support_file("include");
    if (function->library_count)
        *end++ = scratch_path("@", function, options, "cflags");
    job.product = compiler_object_path(function, index, options);
    end = ask_for_inputs(end, &job, "-Xpreprocessor", "-MD", INPUTS_OF_COMPILER);
    end = ask_for_inputs(end, &job, "-Xassembler", "--MD", INPUTS_OF_ASSEMBLER);
    end = APPEND(end, "-o", job.product);
    /*
     * gcc has no "--", and takes these for an option or a file of options. It would also hand a
     * bare @name.c on to cc1 if it compiled and linked in one run.
     */
    *end = host_format("%s%s", strchr("-@", source[0]) ? "./" : "", source);
    return job;
}

struct job compiler_assemble_bundle(const struct app_function *function,
                                    struct compiler_options options)
{
    struct job job = empty_job(function, 0);
    job.product = scratch_path("", function, options, "files.o");
    job.needs_no_list = true;
    char **end = APPEND(job.argv, "gcc", "-c", "-o", job.product);
    *end = compiler_bundle_path(function, options);
    return job;
}

struct job compiler_link(const struct app_function *function, struct compiler_options options,
                         const char *image)
{
    struct job job = empty_job(function, function->source_count);
    char **end = APPEND(job.argv, "gcc", options.sanitize ? SANITIZE : "-static", "-no-pie",
                        "-Wl,-z,noexecstack", "-o", image);
    /* ld clears a table for each file that it opens. Small ones, which grow, save it a fifth. */
    end = APPEND(end, "-Wl,--hash-size=31");
    job.product = host_format("%s", image);
    end = ask_for_inputs(end, &job, "-Xlinker", "--dependency-file", INPUTS_OF_LINKER);
    if (function->file_count || language_makes_bundle(function))
        *end++ = scratch_path("", function, options, "files.o");
    end = APPEND(end, "-Wl,--whole-archive");
    *end++ = host_support_file("libsure.a");
    /* A group, so that their order does not matter. */
    end = APPEND(end, "-Wl,--no-whole-archive", "-Wl,--start-group");
    for (size_t i = 0; i < function->source_count; i++)
        if (language_of_source(function->sources[i])->compile)
            *end++ = compiler_object_path(function, i, options);
    for (const struct language *const *language = languages; *language; language++)
        if ((*language)->link && language_is_used(*language, function))
            end = (*language)->link(end, function, options);
    for (size_t i = 0; i < function->library_count; i++)
        *end++ = host_format("-l%s", function->libraries[i]);
    if (function->library_count)
        *end++ = scratch_path("@", function, options, "libs");
    APPEND(end, "-lm", "-Wl,--end-group");
    return job;
}
