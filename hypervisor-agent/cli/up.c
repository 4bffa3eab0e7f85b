/* sure up */
#include "app/manifest.h"
#include "app/text.h"
#include "cli/app_options.h"
#include "cli/node_options.h"
#include "cli/state.h"
#include "cli/watch.h"
#include "host/host.h"

#include <errno.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static bool load_apps(struct app *apps, struct words folders)
{
    for (size_t i = 0; i < folders.count; i++) {
        if (!app_options_load(&apps[i], folders.items[i]))
            return false;
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strcmp(apps[earlier].name, apps[i].name))
                return text_complain("the apps in %s and %s are both named '%s'; change 'app' in "
                                     "one " MANIFEST_FILE,
                                     folders.items[earlier], folders.items[i], apps[i].name);
    }
    return true;
}

static json_t *build_apps(struct words folders)
{
    struct app *apps = host_calloc(folders.count, sizeof *apps);
    json_t *records = json_array();
    bool ok = load_apps(apps, folders);
    for (size_t i = 0; ok && i < folders.count; i++)
        ok = !json_array_append_new(records, app_options_build(&apps[i]));
    for (size_t i = 0; i < folders.count; i++)
        manifest_free(&apps[i]);
    free(apps);
    state_end_build();
    if (!ok)
        json_decref(records);
    return ok ? records : NULL;
}

/* In a process of its own, so that the node goes on serving through a build. */
static bool start_watcher(struct words folders)
{
    sigset_t ready, before;
    sigemptyset(&ready);
    sigaddset(&ready, SIGUSR1);
    sigprocmask(SIG_BLOCK, &ready, &before);
    pid_t node = getpid(), child = fork();
    if (child == 0) {
        closefrom(STDERR_FILENO + 1);
        if (prctl(PR_SET_PDEATHSIG, SIGTERM) || getppid() != node || !watch_open(folders))
            _exit(EXIT_FAILURE);
        sigwait(&ready, &(int){0});
        sigprocmask(SIG_SETMASK, &before, NULL);
        watch_run(folders, true);
        _exit(EXIT_FAILURE);
    }
    sigprocmask(SIG_SETMASK, &before, NULL);
    node_chosen.companion = child > 0 ? child : 0;
    return child > 0 || text_complain("cannot start watching: %s", strerror(errno));
}

static int run(struct words operands)
{
    struct words folders = operands.count ? operands : (struct words){(const char *[]){"."}, 1};
    if (app_wants_sanitizers && strcmp(node_chosen.vmm, "native") != 0) {
        text_complain("--sanitize makes programs that no VM can run; add --vmm native");
        return COMMAND_EXIT_USAGE;
    }
    int status = app_options_check(folders.count) ? node_options_open() : COMMAND_EXIT_USAGE;
    if (status)
        return status;
    json_t *records = !app_wants_watching || start_watcher(folders) ? build_apps(folders) : NULL;
    status = records ? node_run(&node_chosen, records) : EXIT_FAILURE;
    json_decref(records);
    return status;
}

static const struct command_option options[] = {
    {"sanitize", NULL, "with --vmm native: build with ASan and UBSan",
     .flag = &app_wants_sanitizers},
    {"no-timeouts", NULL, "for a debugger: let every request take a day",
     .flag = &app_wants_no_timeouts},
    {0},
};

const struct command command_up = {
    .name = "up",
    .operands = "[DIR...]",
    .summary = "Build apps and serve them until Ctrl-C",
    .max_operands = SIZE_MAX,
    .shared = {node_options, app_options, app_cap_options},
    .options = options,
    .run = run,
};
