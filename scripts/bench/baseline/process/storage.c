/* The function's calls to its store, which go straight to the node's own engine in this process. */
#include "contract/store_format.h"
#include "process.h"
#include "store/store.h"

#include <errno.h>

struct job {
    struct store_request request; /* first */
    uint64_t cookie;
    uint32_t buffer;
    STAILQ_ENTRY(job) entry;
};

static struct store *store;
static STAILQ_HEAD(, job) finished = STAILQ_HEAD_INITIALIZER(finished);
static bool has_queued;

static void on_done(struct store_request *request)
{
    STAILQ_INSERT_TAIL(&finished, (struct job *)request, entry);
}

static void on_ready(struct watcher *watcher, uint32_t events)
{
    (void)watcher, (void)events;
    store_collect(on_done);
}

void storage_start(const char *path)
{
    static struct watcher watcher = {.ready = on_ready};
    if (!path)
        return;
    const char *complaint = format_prepare(&format_of_store, path);
    if (complaint)
        errx(1, "%s: %s", path, complaint);
    if ((watcher.fd = store_events()) < 0 || !(store = store_open(path)))
        errx(1, "cannot open %s", path);
    loop_watch(&watcher);
}

int storage_call(const struct sure_op *op)
{
    if (!store)
        return -EACCES;
    struct job *job = malloc(sizeof *job);
    if (!job)
        return -ENOMEM;
    /* The function keeps a call's message until the call has ended. */
    *job = (struct job){
        .request = {.call = (const char *)op->body, .call_size = op->body_size},
        .cookie = op->cookie,
        .buffer = op->buffer,
    };
    store_submit(store, &job->request);
    has_queued = true;
    return 0;
}

void storage_flush(void)
{
    if (has_queued)
        store_flush();
    has_queued = false;
}

bool storage_step(void)
{
    struct job *job = STAILQ_FIRST(&finished);
    if (!job)
        return false;
    STAILQ_REMOVE_HEAD(&finished, entry);
    const struct store_request *request = &job->request;
    struct sure_event event = {
        .kind = SURE_EVENT_OUTCOME,
        .status = request->error ? STORE_STATUS_ERRNO - request->error : 200,
        .cookie = job->cookie,
    };
    gate_add_event(event, NULL, 0, request->result, request->result_size);
    buffer_release(job->buffer);
    store_release(&job->request);
    free(job);
    return true;
}
