#include "cli/state.h"

#include "app/build.h"
#include "app/files.h"
#include "app/text.h"
#include "host/host.h"

#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

const char *state_option;

static char *choose_path(void)
{
    const char *chosen = getenv("SURE_STATE"), *xdg = getenv("XDG_STATE_HOME");
    const char *home = getenv("HOME");
    if (state_option && !*state_option)
        errx(EXIT_FAILURE, "--state is empty; name a folder");
    if (state_option)
        return host_format("%s", state_option);
    if (chosen && *chosen)
        return host_format("%s", chosen);
    if (xdg && xdg[0] == '/') /* XDG says to ignore any other */
        return host_format("%s/sure", xdg);
    if (!home || !*home)
        return NULL;
    return host_format("%s/.local/state/sure", home);
}

const char *state_path_if_any(void)
{
    static char *path;
    return path ? path : (path = choose_path());
}

const char *state_path(void)
{
    if (!state_path_if_any())
        errx(EXIT_FAILURE, "HOME is not set, so there is no default state folder; use --state DIR");
    return state_path_if_any();
}

static int open_folder(void)
{
    return open(state_path(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

static bool fail_to_use(int error)
{
    return text_complain("cannot use %s as the state folder: %s; choose another with --state DIR",
                         state_path(), strerror(error));
}

static bool create(void)
{
    int error = files_make_folder(state_path(), 0700);
    return !error || fail_to_use(-error);
}

int state_lock(void)
{
    if (!create())
        return -1;
    int folder = open_folder();
    if (folder >= 0 && !flock(folder, LOCK_EX | LOCK_NB))
        return folder;
    if (errno == EWOULDBLOCK)
        text_complain("a node is already running on %s; stop it, or give this one its own --state",
                      state_path());
    else
        fail_to_use(errno);
    if (folder >= 0)
        close(folder);
    return -1;
}

const char *state_full_path(void)
{
    static char *path;
    if (!path && create() && !(path = realpath(state_path(), NULL)))
        fail_to_use(errno);
    return path;
}

static int build_lock = -1;

void state_end_build(void)
{
    build_let_go(); /* while no other build can put something in its place */
    if (build_lock >= 0)
        close(build_lock);
    build_lock = -1;
}

bool state_build(struct app *app)
{
    char *images = host_format("%s/images/%s", state_path(), app->name);
    bool ok = create();
    state_end_build();
    /* If the folder cannot be had, the build says so. */
    if (ok && !files_make_folder(images, 0700) &&
        (build_lock = open(images, O_RDONLY | O_CLOEXEC)) >= 0)
        flock(build_lock, LOCK_EX);
    ok = ok && build_app(app, images, state_path());
    free(images);
    return ok;
}

int state_open(void)
{
    int folder = open_folder();
    if (folder < 0)
        state_fail_to_connect(errno);
    return folder;
}

bool state_fail_to_connect(int error)
{
    if (error == ENOENT || error == ECONNREFUSED)
        return text_complain(
            "no node is running on %s; start one with 'sure serve' or 'sure up', or name its "
            "folder with --state",
            state_path());
    return text_complain("cannot reach the node on %s: %s; check --state, and run as the user who "
                         "started it",
                         state_path(), strerror(error));
}
