#include "app/language.h"

#include "host/host.h"

#include <stdlib.h>
#include <string.h>

const struct language *const languages[] = {
    &language_c, &language_cpp, &language_rust, &language_python, NULL,
};

const struct language *language_named(const char *name)
{
    const struct language *const *language = languages;
    while (*language && strcasecmp((*language)->name, name) != 0)
        language++;
    return *language;
}

const struct language *language_of_source(const char *path)
{
    const char *name = basename(path), *ending = strrchr(name, '.');
    for (const struct language *const *language = languages; *language; language++)
        for (const char *const *source = (*language)->sources; *source; source++)
            if (!strcmp(*source, name) || (ending && !strcmp(*source, ending)))
                return *language;
    return NULL;
}

bool language_is_used(const struct language *language, const struct app_function *function)
{
    for (size_t i = 0; i < function->source_count; i++)
        if (language_of_source(function->sources[i]) == language)
            return true;
    return false;
}

bool language_makes_bundle(const struct app_function *function)
{
    for (const struct language *const *language = languages; *language; language++)
        if ((*language)->makes_bundle && language_is_used(*language, function))
            return true;
    return false;
}

static char *extend_list(char *list, const char *item)
{
    char *longer = list ? host_format("%s, %s", list, item) : host_format("%s", item);
    free(list);
    return longer;
}

char *language_list_names(void)
{
    char *list = NULL;
    for (const struct language *const *language = languages; *language; language++)
        list = extend_list(list, (*language)->name);
    return list;
}

char *language_list_sources(void)
{
    char *list = NULL;
    for (const struct language *const *language = languages; *language; language++)
        for (const char *const *source = (*language)->sources; *source; source++)
            list = extend_list(list, *source);
    return list;
}

char *language_file(const struct language *language, const char *name)
{
    char *relative = host_format("languages/%s/%s", language->name, name);
    char *path = host_support_file(relative);
    free(relative);
    return path;
}
