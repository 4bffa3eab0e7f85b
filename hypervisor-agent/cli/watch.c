#include "cli/watch.h"

#include "app/text.h"
#include "cli/deploy.h"
#include "cli/state.h"
#include "host/host.h"

#include <errno.h>
#include <fts.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

/* How long to wait for more. An editor saves in several steps, and `git checkout` many files. */
#define AFTER_ONE_SAVE_MS 1
#define AFTER_MORE_MS 5
#define SAVED (IN_CLOSE_WRITE | IN_MOVED_TO)
#define CHANGES (IN_CLOSE_WRITE | IN_MOVE | IN_DELETE | IN_CREATE | IN_ONLYDIR)

static struct pollfd *watches; /* one for each app */

/* Hidden files and folders, and what editors keep beside a file. */
static bool is_ignored(const char *name)
{
    return name[0] == '.' || name[0] == '#' || name[strlen(name) - 1] == '~' ||
           !strcmp(name, "4913");
}

static bool watch_tree(int watch, const char *folder)
{
    struct stat state = {0};
    stat(state_path_if_any(), &state);
    FTS *tree = fts_open((char *[]){(char *)folder, NULL},
                         FTS_COMFOLLOW | FTS_PHYSICAL | FTS_NOCHDIR, NULL);
    bool ok = tree;
    for (FTSENT *entry; ok && (entry = fts_read(tree));) {
        if (entry->fts_info != FTS_D)
            continue;
        bool is_state = entry->fts_ino == state.st_ino && entry->fts_dev == state.st_dev;
        if (is_state || (entry->fts_level && is_ignored(entry->fts_name)))
            fts_set(tree, entry, FTS_SKIP);
        else
            ok = inotify_add_watch(watch, entry->fts_path, CHANGES) >= 0 || errno != ENOSPC;
    }
    if (!ok)
        text_complain("cannot watch %s: %s; raise fs.inotify.max_user_watches", folder,
                      strerror(errno));
    if (tree)
        fts_close(tree);
    return ok;
}

bool watch_open(struct words folders)
{
    watches = host_calloc(folders.count, sizeof *watches);
    for (size_t i = 0; i < folders.count; i++) {
        watches[i] = (struct pollfd){inotify_init1(IN_CLOEXEC | IN_NONBLOCK), POLLIN, 0};
        if (watches[i].fd < 0)
            return text_complain("cannot watch %s: %s; raise fs.inotify.max_user_instances",
                                 folders.items[i], strerror(errno));
        if (!watch_tree(watches[i].fd, folders.items[i]))
            return false;
    }
    return true;
}

/* Reads until it has been quiet for a moment. */
static bool has_changed(struct pollfd watch, bool *may_have_new_folders)
{
    static char events[16 * 1024] __attribute__((aligned(__alignof__(struct inotify_event))));
    size_t changes = 0;
    bool is_saved = false; /* by the last of them */
    do {
        ssize_t size = read(watch.fd, events, sizeof events);
        for (ssize_t at = 0; at < size;) {
            const struct inotify_event *event = (const struct inotify_event *)(events + at);
            at += (ssize_t)(sizeof *event + event->len);
            *may_have_new_folders |= event->mask & (IN_ISDIR | IN_IGNORED | IN_Q_OVERFLOW);
            /* A new file counts once it has been written. */
            if (event->mask & IN_Q_OVERFLOW ||
                (event->len && !is_ignored(event->name) && event->mask != IN_CREATE)) {
                changes++;
                is_saved = event->mask & SAVED;
            }
        }
    } while (changes &&
             poll(&watch, 1, changes == 1 && is_saved ? AFTER_ONE_SAVE_MS : AFTER_MORE_MS) > 0);
    return changes;
}

void watch_run(struct words folders, bool passing)
{
    while (TEMP_FAILURE_RETRY(poll(watches, folders.count, -1)) > 0) {
        for (size_t i = 0; i < folders.count; i++) {
            bool may_have_new_folders = false;
            bool is_due = watches[i].revents && has_changed(watches[i], &may_have_new_folders);
            if (may_have_new_folders && !watch_tree(watches[i].fd, folders.items[i]))
                return;
            if (is_due)
                deploy_folder(folders.items[i], passing);
        }
    }
}
