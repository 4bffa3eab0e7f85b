#include "app/compiler.h"

#include "host/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char **append(char **end, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++)
        *end++ = host_format("%s", words[i]);
    return end;
}

struct job compiler_job(const struct app_function *function, const char *image)
{
    char *headers = host_support_file("include"), *library = host_support_file("libsure.a");
    /* clang-format off */
    const char *before[] = {
        "gcc", "-O2", "-g", "-Wall", "-Werror=implicit-function-declaration",
        "-fstack-clash-protection", /* so that no frame steps over a fiber's guard page */
        isatty(STDERR_FILENO) ? "-fdiagnostics-color=always" : "-fdiagnostics-color=never",
        "-I", headers, "-o", image,
    };
    const char *after[] = {
        "-static", "-no-pie", "-Wl,-z,noexecstack",
        "-Wl,--whole-archive", library, "-Wl,--no-whole-archive", "-lm",
    };
    /* clang-format on */
    size_t before_count = sizeof before / sizeof *before;
    size_t after_count = sizeof after / sizeof *after;

    char **argv =
        host_calloc(before_count + function->source_count + after_count + 1, sizeof *argv);
    char **end = append(argv, before, before_count);
    for (size_t i = 0; i < function->source_count; i++) {
        /* gcc has no "--", and takes these for an option or for a file of options. */
        const char *source = function->sources[i];
        *end++ = host_format("%s%s", strchr("-@", source[0]) ? "./" : "", source);
    }
    append(end, after, after_count);
    free(library);
    free(headers);
    return (struct job){.argv = argv, .package = "gcc libc6-dev"};
}

void compiler_free_job(struct job *job)
{
    for (char **word = job->argv; *word; word++)
        free(*word);
    free(job->argv);
}
