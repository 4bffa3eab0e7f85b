#include "node/gateway/certificates.h"

#include "app/text.h"
#include "host/host.h"
#include "node/gateway/certificate_files.h"

#include <errno.h>
#include <ev.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

/* Polled, since inotify does not see through symlinks, or a folder being swapped for another. */
#define LOOK_EVERY 1.0 /* seconds */
/* A change counts once it has stood this long: half a chain can look whole. */
#define SETTLE 0.2
#define GONE 0 /* a version */

struct entry {
    char *name, *key_name;
    char *chain, *key;                 /* the last that were good, or NULL */
    uint64_t seen, seen_before, tried; /* versions */
    bool is_unsent;
    TAILQ_ENTRY(entry) link;
};

static TAILQ_HEAD(, entry) entries = TAILQ_HEAD_INITIALIZER(entries);
static const char *path;
static certificate_sender *send_file;
static ev_timer timer;

static void on_found(const struct certificate_files *files)
{
    struct entry *entry;
    TAILQ_FOREACH (entry, &entries, link)
        if (!strcmp(entry->name, files->chain))
            break;
    if (!entry) {
        entry = host_calloc(1, sizeof *entry);
        entry->name = host_format("%s", files->chain);
        TAILQ_INSERT_TAIL(&entries, entry, link);
    }
    free(entry->key_name);
    entry->key_name = host_format("%s", files->key);
    entry->seen = files->version;
}

/* Notes each entry's version. Returns the folder, open, or -errno. */
static int look(void)
{
    struct entry *entry;
    TAILQ_FOREACH (entry, &entries, link) {
        entry->seen_before = entry->seen;
        entry->seen = GONE;
    }
    int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    int error = folder < 0 ? -errno : certificate_files_find(folder, on_found);
    if (error && folder >= 0)
        close(folder);
    return error ? error : folder;
}

static bool read_file(int folder, const struct entry *entry, const char *name, char **text)
{
    const char *fault = certificate_files_read(folder, name, text);
    return !fault ||
           text_complain("cannot read %s/%s: %s; make it a PEM file that the node's user "
                         "can read%s",
                         path, name, fault, entry->chain ? ". The old one stays in use" : "");
}

static bool check(const struct entry *entry, const char *chain, const char *key)
{
    struct certificate certificate;
    const char *fault =
        certificate_parse(&certificate, &(struct certificate_text){entry->name, chain, key});
    if (fault)
        return text_complain("cannot use the certificate %s/%s: %s%s", path, entry->name, fault,
                             entry->chain ? ". The old one stays in use" : "");
    if (!certificate_is_current(&certificate))
        text_complain("the certificate %s/%s has expired or is not yet valid, so clients will "
                      "refuse it; renew it",
                      path, entry->name);
    certificate_free(&certificate);
    return true;
}

static void set_texts(struct entry *entry, char *chain, char *key)
{
    free(entry->chain);
    free(entry->key);
    entry->chain = chain;
    entry->key = key;
    entry->is_unsent = true;
}

static bool load(int folder, struct entry *entry)
{
    char *chain = NULL, *key = NULL;
    entry->tried = entry->seen;
    if (read_file(folder, entry, entry->name, &chain) &&
        read_file(folder, entry, entry->key_name, &key) && check(entry, chain, key)) {
        set_texts(entry, chain, key);
        return true;
    }
    free(chain);
    free(key);
    return false;
}

/* Without a descriptor or memory it stays unsent, for the next look. */
static void send_entry(struct entry *entry)
{
    int file = memfd_create("sure-certificate", MFD_CLOEXEC);
    if (file < 0)
        return;
    entry->is_unsent =
        dprintf(file, "%s%c%s%c%s%c", entry->name, 0, entry->chain ? entry->chain : "", 0,
                entry->key ? entry->key : "", 0) < 0;
    if (!entry->is_unsent)
        send_file(file);
    close(file);
}

static void withdraw(struct entry *entry)
{
    bool was_in_use = entry->chain;
    set_texts(entry, NULL, NULL);
    send_entry(entry);
    if (was_in_use)
        text_complain("the certificate %s/%s is gone, and no longer in use", path, entry->name);
    if (entry->is_unsent)
        return;
    TAILQ_REMOVE(&entries, entry, link);
    free(entry->name);
    free(entry->key_name);
    free(entry);
}

/* Returns whether something is still changing. */
static bool take_changes(int folder)
{
    bool is_changing = false;
    struct entry *entry, *next;
    TAILQ_FOREACH (entry, &entries, link) {
        is_changing |= entry->seen != entry->seen_before;
        bool is_new = entry->seen != GONE && entry->seen == entry->seen_before &&
                      entry->seen != entry->tried && load(folder, entry);
        if (entry->is_unsent)
            send_entry(entry);
        if (is_new)
            text_complain("loaded the certificate %s/%s", path, entry->name);
    }
    /* Last, so that a certificate that is renamed is never missing. */
    for (entry = TAILQ_FIRST(&entries); entry; entry = next) {
        next = TAILQ_NEXT(entry, link);
        if (entry->seen == GONE && entry->seen_before == GONE)
            withdraw(entry);
    }
    return is_changing;
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)events;
    static bool was_unreadable;
    int folder = look();
    if (folder < 0 && !was_unreadable)
        text_complain("cannot read the certificates in %s: %s. The old ones stay in use", path,
                      strerror(-folder));
    was_unreadable = folder < 0;
    watcher->repeat = folder >= 0 && take_changes(folder) ? SETTLE : LOOK_EVERY;
    ev_timer_again(loop, watcher);
    if (folder >= 0)
        close(folder);
}

bool certificates_load(const char *folder_path)
{
    path = folder_path;
    int folder = look();
    bool ok = folder >= 0 && !TAILQ_EMPTY(&entries);
    if (!ok)
        text_complain("TLS finds no certificate in %s: %s; put NAME.crt and NAME.key there, or "
                      "name another folder with --certificates",
                      path, folder < 0 ? strerror(-folder) : "No .crt or .pem file");
    if (folder < 0)
        return false;
    struct entry *entry;
    TAILQ_FOREACH (entry, &entries, link)
        ok &= load(folder, entry);
    close(folder);
    return ok;
}

void certificates_follow(certificate_sender *sender)
{
    send_file = sender;
    struct entry *entry;
    TAILQ_FOREACH (entry, &entries, link)
        if (entry->chain)
            send_entry(entry);
    if (!ev_is_active(&timer)) {
        ev_timer_init(&timer, on_timer, LOOK_EVERY, LOOK_EVERY);
        ev_timer_start(EV_DEFAULT, &timer);
    }
}
