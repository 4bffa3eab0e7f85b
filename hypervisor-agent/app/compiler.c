#include "app/compiler.h"

#include "app/libraries.h"
#include "app/words.h"
#include "host/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FIXED_WORDS 32 /* in a command, beside the objects and libraries */
#define SANITIZE "-fsanitize=address,undefined"

static struct job empty_job(const struct app_function *function)
{
    return (struct job){
        .name = function->name,
        .argv = host_calloc(MAX_FIXED_WORDS + function->source_count + function->library_count,
                            sizeof(char *)),
        .package = "gcc libc6-dev",
    };
}

static char *object_path(const struct app_function *function, size_t index, const char *scratch)
{
    return host_format("%s/%s.%zu.o", scratch, function->name, index);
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

struct job compiler_look_up_libraries(const struct app_function *function,
                                      struct compiler_options options)
{
    /* Leaves two files of options for gcc. The shell gets paths only as arguments. */
    static const char script[] = "exec 3>\"$0cflags\" 4>\"$0libs\"; [ $# = 0 ] || "
                                 "{ pkg-config --static --cflags \"$@\" >&3 && "
                                 "pkg-config --static --libs \"$@\" >&4; }";
    struct job job = empty_job(function);
    job.package = "dash";
    char **end = APPEND(job.argv, "sh", "-c", script);
    *end++ = scratch_path("", function, options, "");
    for (size_t i = 0; i < function->library_count; i++)
        if ((*end = libraries_description(function->libraries[i])))
            end++;
    return job;
}

struct job compiler_compile(const struct app_function *function, size_t index,
                            struct compiler_options options)
{
    const char *source = function->sources[index];
    struct job job = empty_job(function);
    char **end = APPEND(job.argv, "gcc", "-c", "-O2", "-g", "-Wall",
                        "-Werror=implicit-function-declaration", "-fstack-clash-protection");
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
    end = APPEND(end, "-o");
    *end++ = object_path(function, index, options.sandbox->scratch);
    /*
     * gcc has no "--", and takes these for an option or a file of options. It would also hand a
     * bare @name.c on to cc1 if it compiled and linked in one run.
     */
    *end = host_format("%s%s", strchr("-@", source[0]) ? "./" : "", source);
    return job;
}

struct job compiler_link(const struct app_function *function, struct compiler_options options,
                         const char *image)
{
    struct job job = empty_job(function);
    char **end = APPEND(job.argv, "gcc", options.sanitize ? SANITIZE : "-static", "-no-pie",
                        "-Wl,-z,noexecstack", "-o", image);
    for (size_t i = 0; i < function->source_count; i++)
        *end++ = object_path(function, i, options.sandbox->scratch);
    if (function->file_count)
        *end++ = compiler_bundle_path(function, options);
    end = APPEND(end, "-Wl,--whole-archive");
    *end++ = host_support_file("libsure.a");
    /* A group, so that their order does not matter. */
    end = APPEND(end, "-Wl,--no-whole-archive", "-Wl,--start-group");
    for (size_t i = 0; i < function->library_count; i++)
        *end++ = host_format("-l%s", function->libraries[i]);
    if (function->library_count)
        *end++ = scratch_path("@", function, options, "libs");
    APPEND(end, "-lm", "-Wl,--end-group");
    return job;
}
