/* C++. */
#include "app/language.h"
#include "app/words.h"

static struct job compile(const struct app_function *function, size_t source,
                          struct compiler_options options)
{
    static const char *const command[] = {"g++", "-std=gnu++20", NULL};
    return compiler_compile(command, "g++", function, source, options);
}

static char **link_with(char **end, const struct app_function *function,
                        struct compiler_options options)
{
    (void)function, (void)options;
    return APPEND(end, "-lstdc++");
}

const struct language language_cpp = {
    .name = "cpp",
    .sources = (const char *const[]){".cpp", ".cc", ".cxx", NULL},
    .compile = compile,
    .link = link_with,
};
