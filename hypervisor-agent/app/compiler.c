#include "app/compiler.h"

#include "app/words.h"
#include "host/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_FIXED_WORDS 32 /* in a command, beside the objects */
#define SANITIZE "-fsanitize=address,undefined"

static struct job empty_job(const struct app_function *function)
{
    return (struct job){
        .name = function->name,
        .argv = host_calloc(MAX_FIXED_WORDS + function->source_count, sizeof(char *)),
        .package = "gcc libc6-dev",
    };
}

static char *object_path(const struct app_function *function, size_t index, const char *scratch)
{
    return host_format("%s/%s.%zu.o", scratch, function->name, index);
}

struct job compiler_compile(const struct app_function *function, size_t index,
                            struct compiler_options options)
{
    const char *source = function->sources[index];
    struct job job = empty_job(function);
    char **end = APPEND(job.argv, "gcc", "-c", "-O2", "-g", "-Wall",
                        "-Werror=implicit-function-declaration", "-fstack-clash-protection");
    /* Less optimised, so that mistakes stay in and gdb can show variables. */
    if (options.sanitize)
        end = APPEND(end, SANITIZE, "-Og", "-fno-omit-frame-pointer");
    if (isatty(STDERR_FILENO))
        end = APPEND(end, "-fdiagnostics-color");
    end = APPEND(end, "-I");
    *end++ = host_support_file("include");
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
    end = APPEND(end, "-Wl,--whole-archive");
    *end++ = host_support_file("libsure.a");
    APPEND(end, "-Wl,--no-whole-archive", "-lm");
    return job;
}
