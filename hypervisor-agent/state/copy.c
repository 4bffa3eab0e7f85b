#include "state/copy.h"

#include "app/files.h"
#include "app/text.h"
#include "host/host.h"
#include "state/dossier.h"
#include "state/ledger.h"
#include "state/objects.h"

#include <dirent.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static bool check(const char *path, int error)
{
    return !error || text_complain("cannot write %s: %s", path, strerror(-error));
}

/* As it is at one moment, whatever is being written to it. */
static bool copy_database(const struct format *format, const char *source, const char *target)
{
    const char *fault = access(source, F_OK) ? strerror(errno) : format_prepare(format, source);
    if (fault)
        return text_complain("cannot use %s: %s", source, fault);
    sqlite3 *from = NULL, *to = NULL;
    sqlite3_backup *backup = NULL;
    int code = format_connect(source, SQLITE_OPEN_READONLY, &from);
    if (!code && !(code = sqlite3_open(target, &to)))
        backup = sqlite3_backup_init(to, "main", from, "main");
    if (!code)
        code = backup ? sqlite3_backup_step(backup, -1) : sqlite3_errcode(to);
    sqlite3_backup_finish(backup);
    sqlite3_close(to);
    sqlite3_close(from);
    return code == SQLITE_DONE ? check(target, files_sync(target))
                               : text_complain("cannot copy %s: %s", source, sqlite3_errstr(code));
}

static bool copy_named(const struct format *format, const char *from, const char *to,
                       const char *folder, const char *name)
{
    char *source = host_format("%s/%s/%s", from, folder, name),
         *target = host_format("%s/%s/%s", to, folder, name);
    bool ok = copy_database(format, source, target);
    free(target);
    free(source);
    return ok;
}

static bool copy_stores(const char *from, const char *to)
{
    char *source = host_format("%s/" LEDGER_STORE_FOLDER, from),
         *target = host_format("%s/" LEDGER_STORE_FOLDER, to);
    DIR *folder = opendir(source);
    bool ok = (folder || errno == ENOENT ||
               text_complain("cannot read %s: %s", source, strerror(errno))) &&
              check(target, files_make_folder(target, 0700));
    for (const struct dirent *entry; ok && folder && (entry = readdir(folder));)
        ok = fnmatch("*.db", entry->d_name, 0) ||
             copy_named(&format_of_store, from, to, LEDGER_STORE_FOLDER, entry->d_name);
    ok = ok && check(target, files_sync(target));
    if (folder)
        closedir(folder);
    free(target);
    free(source);
    return ok;
}

static bool copy_images(const char *from, const char *to)
{
    json_t *dossiers = ledger_open(to) ? ledger_read() : NULL, *hashes = json_object(), *value;
    ledger_close();
    const char *app, *hash;
    json_object_foreach (dossiers, app, value)
        dossier_add_images(value, hashes);
    bool ok = dossiers;
    json_decref(dossiers);
    json_object_foreach (hashes, hash, value) {
        if (!ok)
            break;
        char *path = objects_path(from, hash);
        char *copied = objects_check(from, hash) ? objects_add(to, path, true) : NULL;
        ok = copied;
        free(copied);
        free(path);
    }
    json_decref(hashes);
    return ok;
}

static bool is_vacant(const char *path)
{
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, NULL);
    if (count < 0)
        return errno == ENOENT || check(path, -errno);
    for (int i = 0; i < count; i++)
        free(entries[i]);
    free(entries);
    return count <= 2 ||
           text_complain("%s is not empty; move it away, or name another folder", path);
}

/* The ledger comes last, for a folder without one is not taken for a copy. */
static bool move_out(const char *draft, const char *to)
{
    static const char *const names[] = {OBJECTS_FOLDER, LEDGER_STORE_FOLDER, LEDGER_FILE};
    bool ok = true;
    for (size_t i = 0; ok && i < sizeof names / sizeof *names; i++) {
        char *source = host_format("%s/%s", draft, names[i]),
             *target = host_format("%s/%s", to, names[i]);
        ok = check(target, rename(source, target) && errno != ENOENT ? -errno : files_sync(to));
        free(target);
        free(source);
    }
    return ok;
}

bool copy_state(const char *from, const char *to)
{
    if (!is_vacant(to) || !check(to, files_make_folder(to, 0700)))
        return false;
    mode_t mask = umask(S_IRWXG | S_IRWXO); /* it holds secrets */
    char *draft = host_format("%s/unfinished", to), *parent = host_format("%s/..", to);
    objects_hold(from);
    bool ok = check(draft, files_make_folder(draft, 0700)) &&
              copy_named(&format_of_ledger, from, draft, ".", LEDGER_FILE) &&
              copy_images(from, draft) && copy_stores(from, draft) && move_out(draft, to);
    files_remove_folder(draft);
    ok = ok && check(to, files_sync(parent));
    free(parent);
    free(draft);
    umask(mask);
    return ok;
}
