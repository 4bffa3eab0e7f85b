/* Puts the store's engine behind a built-in service. */
#include "plane/builtin.h"
#include "store/store.h"

#include <errno.h>
#include <ev.h>
#include <stdlib.h>

struct job {
    struct store_request request;
    struct exchange *exchange; /* NULL once abandoned */
    struct body body;          /* taken from the exchange, which may end while a thread reads it */
};

static ev_io completions;
static ev_idle flush; /* never started, only fed */

static void finish(struct store_request *request)
{
    struct job *job = (struct job *)request;
    struct reply reply = {.status = 200, .data = request->result, .size = request->result_size};
    if (request->error)
        reply = (struct reply){.status = STORE_STATUS_ERRNO - request->error};
    body_free(&job->body);
    if (job->exchange)
        builtin_finish(job->exchange, &reply);
    store_release(request);
    free(job);
}

static void on_completions(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    store_collect(finish);
}

static void on_flush(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    store_flush();
}

static int open_store(const struct gateway_service *order, void **state)
{
    int events = store_events();
    if (events < 0)
        return events;
    if (!ev_is_active(&completions)) {
        ev_idle_init(&flush, on_flush);
        ev_io_init(&completions, on_completions, events, EV_READ);
        ev_io_start(EV_DEFAULT, &completions);
    }
    *state = store_open(order->address);
    return *state ? 0 : -ENOMEM;
}

static int start(void *state, struct exchange *exchange)
{
    struct job *job = malloc(sizeof *job);
    if (!job)
        return -EBUSY;
    *job = (struct job){
        .request = {exchange->body.data, exchange->body.size, exchange->deadline},
        .exchange = exchange,
        .body = exchange->body,
    };
    exchange->body = (struct body){0};
    exchange->job = job;
    store_submit(state, &job->request);
    /*
     * That runs once this pump of the rings is over. So the calls go as one batch, and their
     * callers can already see that they were taken: if the gateway dies, no write is sent a second
     * time.
     */
    ev_feed_event(EV_DEFAULT, &flush, EV_CUSTOM);
    return 0;
}

static void abandon(void *argument)
{
    struct job *job = argument;
    job->exchange = NULL;
    job->request.deadline = 1; /* long past */
}

static void close_store(void *state)
{
    store_close(state);
}

const struct builtin builtin_store = {
    .open = open_store, .start = start, .abandon = abandon, .close = close_store};
