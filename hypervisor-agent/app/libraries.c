#include "app/libraries.h"

#include "app/text.h"
#include "host/host.h"

#include <glob.h>
#include <stdlib.h>
#include <string.h>

#define FOLDERS "/usr/{local/lib,lib/x86_64-linux-gnu,lib,lib/gcc/x86_64-linux-gnu/*}"

static bool is_installed(const char *name, const char *ending)
{
    glob_t found;
    char *pattern = host_format(FOLDERS "/lib%s%s", name, ending);
    bool installed = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
    globfree(&found);
    free(pattern);
    return installed;
}

static char *likely_package(const char *name)
{
    static const char *const irregular[][2] = {
        {"z", "zlib1g-dev"}, {"zlib", "zlib1g-dev"}, {"crypto", "libssl-dev"}};
    for (size_t i = 0; i < sizeof irregular / sizeof *irregular; i++)
        if (!strcmp(name, irregular[i][0]))
            return host_format("%s", irregular[i][1]);
    return host_format("%s%s-dev", strncmp(name, "lib", strlen("lib")) ? "lib" : "", name);
}

bool libraries_check(const struct app *app, const struct app_function *function)
{
    for (size_t i = 0; i < function->library_count; i++) {
        const char *name = function->libraries[i];
        if (is_installed(name, ".a"))
            continue;
        if (is_installed(name, ".so"))
            return text_complain("%s/%s needs lib%s.a, but this machine has only lib%s.so; build a "
                                 "static one into /usr/local/lib",
                                 app->name, function->name, name, name);
        char *package = likely_package(name);
        text_complain("%s/%s needs lib%s.a, which is not installed; try 'apt install %s', and "
                      "name it as after -l (z for libz.a)",
                      app->name, function->name, name, package);
        free(package);
        return false;
    }
    return true;
}

/* A file need not bear its library's name: zlib.pc describes z. */
static bool describes(const char *path, const char *name)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[1024], first[sizeof line] = "";
    while (!*first && fgets(line, sizeof line, file)) {
        const char *option = strncmp(line, "Libs:", strlen("Libs:")) ? NULL : strstr(line, " -l");
        if (option)
            sscanf(option, " -l%1023s", first);
    }
    fclose(file);
    return !strcmp(first, name);
}

static char *find_description(const char *pattern, const char *name)
{
    glob_t found;
    char *path = NULL;
    if (glob(pattern, GLOB_BRACE, NULL, &found) == 0)
        for (size_t i = 0; !path && i < found.gl_pathc; i++)
            if (!name || describes(found.gl_pathv[i], name))
                path = host_format("%s", found.gl_pathv[i]);
    globfree(&found);
    return path;
}

char *libraries_description(const char *name)
{
    char *namesake = host_format(FOLDERS "/pkgconfig/{lib,}%s.pc", name);
    char *path = find_description(namesake, NULL);
    free(namesake);
    return path ? path : find_description(FOLDERS "/pkgconfig/*.pc", name);
}
