/*
 * What a build's programs see, since a source file can name any path: /usr, SURE's headers and
 * libraries and the app's folder, all read-only, and a scratch folder. Each keeps its own path, so
 * that diagnostics and debug information are true outside.
 */
#pragma once

#include "app/digest.h"

#include <stdbool.h>

#define SANDBOX_PROGRAM "/usr/bin/bwrap"

/* Paths are absolute, with no symlinks. */
struct sandbox {
    const char *app;
    const char *scratch;
    const char *state; /* hidden wherever it lies; NULL if it does not exist */
};

/*
 * The command that runs `argv` in the app's folder. Free it with words_free. `extras` is NULL, or
 * more options for bubblewrap, which come last.
 */
char **sandbox_command(const struct sandbox *sandbox, char *const *extras, char *const *argv);

/* Differs once one of the paths that a sandbox shows has been given to another file or folder. */
struct digest sandbox_roots(const struct sandbox *sandbox);

/* Opens a path that a program inside has named, unless it leaves those folders. Else gives -1. */
int sandbox_open(const struct sandbox *sandbox, const char *path, int flags);

/* If a failed command's output is bubblewrap's own complaint, adds the remedy and returns true. */
bool sandbox_explain(int output, const char *program, const char *package);
