#include "node/monitoring/journal.h"

#include "app/text.h"
#include "node/monitoring/endings.h"
#include "node/monitoring/otlp.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define PIPE_SIZE SURE_MIB
/* Of one function, so that it cannot crowd out the spans of the others. */
#define SPANS_PER_SECOND 2000

static bool write_line(struct function *callee, const struct subject *caller,
                       const struct sure_entry *entry)
{
    if (!log_has_room(&callee->log))
        return false;
    struct entry_texts texts;
    endings_spell_entry(&texts, entry, !caller);
    char status[16];
    snprintf(status, sizeof status, "%d", entry->status);
    log_note(&callee->log,
             "access caller=%s client=%s method=%s path=%s status=%s in=%u out=%u ms=%.3f trace=%s",
             caller ? caller->name : ENDINGS_HTTP_CALLER, *texts.client ? texts.client : "-",
             texts.method, texts.path, texts.failure ? texts.failure : status, entry->request_size,
             entry->reply_size, (double)entry->duration / SURE_MS, entry->span ? texts.trace : "-");
    return true;
}

static bool export_span(struct function *callee, const struct subject *caller,
                        const struct sure_entry *entry)
{
    struct rate *rate = &callee->subject->spans;
    if (rate_is_exceeded(rate, SURE_SECOND))
        return false;
    rate_charge(rate, SURE_SECOND / SPANS_PER_SECOND);
    return otlp_add(&(struct otlp_span){callee->subject, caller,
                                        callee->program.spec->kind == SERVICE_URL, *entry});
}

static void enter(struct function *callee, struct account *account, const struct sure_entry *entry)
{
    if ((entry->uses & SURE_ENTRY_LINE) && callee->program.spec->has_access_log)
        account->counts[SURE_TALLY_LOST_LINES] += !write_line(callee, account->caller, entry);
    if (entry->uses & SURE_ENTRY_SPAN)
        account->counts[SURE_TALLY_LOST_SPANS] += !export_span(callee, account->caller, entry);
}

bool journal_hear(struct instance *instance, const void *body, size_t size)
{
    struct sure_entry entry;
    if (size != sizeof entry)
        return false;
    memcpy(&entry, body, size);
    /* A deploy may have moved it to another domain since. */
    struct function *callee = accounts_local_callee(instance->function, entry.target);
    struct account *account =
        callee ? accounts_find(callee->subject, instance->function->subject) : NULL;
    if (account && accounts_number(account))
        enter(callee, account, &entry);
    return true;
}

static void on_entries(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    static struct sure_entry entries[256];
    ssize_t size = read(watcher->fd, entries, sizeof entries);
    for (ssize_t i = 0; i < size / (ssize_t)sizeof *entries; i++) {
        const struct service *service = service_find(entries[i].target);
        struct account *account = accounts_numbered(entries[i].account);
        if (service && service->function && account)
            enter(service->function, account, &entries[i]);
    }
}

int journal_pipe(void)
{
    static ev_io reader;
    static int ends[2];
    if (ev_is_active(&reader))
        return ends[1];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) < 0) {
        text_complain("cannot make a pipe for access logs: %s", strerror(errno));
        return -1;
    }
    fcntl(ends[1], F_SETPIPE_SZ, PIPE_SIZE);
    ev_io_init(&reader, on_entries, ends[0], EV_READ);
    ev_io_start(EV_DEFAULT, &reader);
    return ends[1];
}
