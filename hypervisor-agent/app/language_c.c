/* C and assembly. */
#include "app/language.h"

static struct job compile(const struct app_function *function, size_t source,
                          struct compiler_options options)
{
    static const char *const command[] = {"gcc", "-Werror=implicit-function-declaration", NULL};
    return compiler_compile(command, "gcc libc6-dev", function, source, options);
}

const struct language language_c = {
    .name = "c",
    .sources = (const char *const[]){".c", ".S", NULL},
    .compile = compile,
};
