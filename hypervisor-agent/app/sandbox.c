#include "app/sandbox.h"

#include "app/files.h"
#include "app/text.h"
#include "app/words.h"
#include "host/host.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_OWN_WORDS 128
#define COMPLAINT "bwrap: "
#define CANNOT_RUN COMPLAINT "execvp "

static const char *const support_files[] = {"include", "libsure.a", "languages"};
#define SUPPORT_FILES (sizeof support_files / sizeof *support_files)

static char **add_system(char **end)
{
    /* Debian's links to its tools, and the ways into /usr. */
    static const char *const others[] = {"/etc/alternatives", "/etc/ld.so.cache", "/bin", "/lib",
                                         "/lib64"};
    end = APPEND(end, "--ro-bind", "/usr", "/usr", "--dev-bind", "/dev/null", "/dev/null");
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        char target[64] = {0};
        /* Not a second view of a part of /usr, in which the state folder would show. */
        end = readlink(others[i], target, sizeof target - 1) > 0
                  ? APPEND(end, "--symlink", target, others[i])
                  : APPEND(end, "--ro-bind-try", others[i], others[i]);
    }
    return end;
}

static char **add_support_file(char **end, const char *name)
{
    char *path = host_support_file(name);
    end = APPEND(end, "--ro-bind", path, path);
    free(path);
    return end;
}

/* A later mount covers an earlier one, and either of the app and the state may hold the other. */
static char **add_folders(char **end, const struct sandbox *sandbox)
{
    bool app_holds_state = sandbox->state && files_is_inside(sandbox->app, sandbox->state);
    if (sandbox->state && !app_holds_state)
        end = APPEND(end, "--tmpfs", sandbox->state);
    end = APPEND(end, "--ro-bind", sandbox->app, sandbox->app);
    if (app_holds_state)
        end = APPEND(end, "--tmpfs", sandbox->state);
    for (size_t i = 0; i < SUPPORT_FILES; i++)
        end = add_support_file(end, support_files[i]);
    return APPEND(end, "--bind", sandbox->scratch, sandbox->scratch, "--chdir", sandbox->app);
}

static char **add_environment(char **end, const struct sandbox *sandbox)
{
    /* Which compiler, and how it speaks. */
    static const char *const kept[] = {"PATH",     "LANG",        "LANGUAGE", "LC_ALL",
                                       "LC_CTYPE", "LC_MESSAGES", "TERM",     "GCC_COLORS"};
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        if (getenv(kept[i]))
            end = APPEND(end, "--setenv", kept[i], getenv(kept[i]));
    return APPEND(end, "--setenv", "TMPDIR", sandbox->scratch);
}

static size_t count_words(char *const *words)
{
    size_t count = 0;
    while (words && words[count])
        count++;
    return count;
}

char **sandbox_command(const struct sandbox *sandbox, char *const *extras, char *const *argv)
{
    char **command =
        host_calloc(MAX_OWN_WORDS + count_words(extras) + count_words(argv), sizeof *command);
    char **end =
        APPEND(command, SANDBOX_PROGRAM, "--unshare-all", "--cap-drop", "ALL", "--die-with-parent");
    end = add_environment(add_folders(add_system(end), sandbox), sandbox);
    if (extras)
        end = words_append(end, (const char *const *)extras);
    words_append(APPEND(end, "--remount-ro", "/", "--"), (const char *const *)argv);
    return command;
}

static void add_root(EVP_MD_CTX *sum, const char *path)
{
    struct stat status = {0};
    stat(path, &status);
    digest_add_standing(sum, &status);
}

struct digest sandbox_roots(const struct sandbox *sandbox)
{
    EVP_MD_CTX *sum = digest_begin();
    add_root(sum, sandbox->app);
    for (size_t i = 0; i < SUPPORT_FILES; i++) {
        char *path = host_support_file(support_files[i]);
        add_root(sum, path);
        free(path);
    }
    return digest_end(sum);
}

int sandbox_open(const struct sandbox *sandbox, const char *path, int flags)
{
    if (path[0] != '/')
        return files_open_beneath(sandbox->app, path, flags);
    if (files_is_inside(sandbox->app, path))
        return files_open_beneath(sandbox->app, path + strlen(sandbox->app), flags);
    if (files_is_inside("/usr", path))
        return files_open_beneath("/usr", path + strlen("/usr"), flags);
    if (files_is_inside("/lib", path))
        return files_open_beneath("/usr", path, flags);
    int fd = -1;
    for (size_t i = 0; fd < 0 && i < SUPPORT_FILES; i++) {
        char *root = host_support_file(support_files[i]);
        if (files_is_inside(root, path))
            fd = files_open_beneath(root, path + strlen(root), flags);
        free(root);
    }
    return fd;
}

bool sandbox_explain(int output, const char *program, const char *package)
{
    char start[sizeof CANNOT_RUN] = {0};
    if (pread(output, start, sizeof start - 1, 0) < 0 ||
        strncmp(start, COMPLAINT, strlen(COMPLAINT)) != 0)
        return false;
    if (!strcmp(start, CANNOT_RUN))
        text_complain("cannot run %s from under /usr; install it with 'apt install %s'", program,
                      package);
    else
        text_complain("bubblewrap cannot make the build's sandbox; allow user namespaces (sysctl "
                      "user.max_user_namespaces, AppArmor, a container's options), or build "
                      "elsewhere and use `binary:`");
    return true;
}
