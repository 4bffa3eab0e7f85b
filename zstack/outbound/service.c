#include "outbound/service.h"

#include "core/gcra.h"
#include "outbound/session.h"
#include "outbound/transfer.h"
#include "plane/domain.h"

#include <stdlib.h>

/* A service's failures take a line a second, after a burst of this many. */
#define LOG_BURST 10
/* Each takes descriptors and perhaps a thread, which all domains share. */
#define MAX_DOMAIN_JOBS 1024

struct outside {
    struct gateway_service order;
    struct session session;
    _Atomic uint64_t logging;
    uint64_t unlogged;
};

struct job {
    struct outside *outside;
    struct domain *domain;
    ev_timer deadline;
    struct transfer transfer;
};

static void log_failure(struct outside *outside, const char *cause)
{
    struct sure_rate rate = {SURE_SECOND, LOG_BURST * SURE_SECOND};
    if (gcra_take(&outside->logging, rate, node_clock())) {
        outside->unlogged++;
        return;
    }
    char others[64] = "";
    if (outside->unlogged)
        snprintf(others, sizeof others, " (and %lu failures not shown)", outside->unlogged);
    outside->unlogged = 0;
    const struct gateway_service *order = &outside->order;
    fprintf(stderr, "sure: %s/%s: a call to %s failed: %s%s\n", order->app, order->function,
            order->address, cause, others);
}

static void destroy(struct job *job)
{
    session_remove(&job->outside->session, job->transfer.easy);
    job->domain->outside_jobs--;
    domain_activate(job->domain); /* an exchange may be waiting for its place */
    transfer_release(&job->transfer);
    free(job);
}

static struct exchange *detach(struct job *job)
{
    struct exchange *exchange = job->transfer.exchange;
    job->transfer.exchange = NULL;
    ev_timer_stop(EV_DEFAULT, &job->deadline);
    return exchange;
}

/* Nothing can stop a look-up's thread, so it keeps its place, and `concurrency` bounds them. */
static void abandon(void *context)
{
    struct job *job = context;
    detach(job);
    if (!job->transfer.is_resolving)
        destroy(job);
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct job *job = timer->data;
    struct exchange *exchange = job->transfer.exchange;
    log_failure(job->outside, job->transfer.is_resolving ? "the deadline passed while its name was "
                                                           "being looked up"
                                                         : "the deadline passed");
    abandon(job);
    builtin_finish(exchange, &(struct reply){.status = -ETIMEDOUT});
}

static struct reply take_reply(struct transfer *transfer)
{
    struct reply reply = {
        .status = transfer->status,
        .head = transfer->head.bytes,
        .head_size = transfer->head.size,
        .data = transfer->body.data,
        .size = transfer->body.size,
    };
    if (transfer->body.pool) {
        reply.pages = transfer->body;
        transfer->body = (struct body){0};
    }
    return reply;
}

static void on_done(void *context, CURLcode result)
{
    struct job *job = context;
    struct transfer *transfer = &job->transfer;
    struct exchange *exchange = detach(job);
    if (exchange) {
        transfer_conclude(transfer, result);
        struct reply reply = {.status = transfer->error};
        if (transfer->error)
            log_failure(job->outside, transfer->cause);
        else
            reply = take_reply(transfer);
        builtin_finish(exchange, &reply);
    }
    destroy(job);
}

static int start(void *state, struct exchange *exchange)
{
    struct outside *outside = state;
    struct domain *domain = exchange->service->domain;
    if (outside->session.transfers == outside->session.max_transfers ||
        domain->outside_jobs == MAX_DOMAIN_JOBS)
        return -EAGAIN;
    struct job *job = calloc(1, sizeof *job);
    if (!job)
        return -EBUSY;
    struct transfer *transfer = &job->transfer;
    transfer->exchange = exchange;
    if (transfer_prepare(transfer, &outside->order) &&
        !session_add(&outside->session, transfer->easy, job))
        transfer_fail_for_memory(transfer);
    int error = transfer->error;
    if (error) {
        log_failure(outside, transfer->cause);
        transfer_release(transfer);
        free(job);
        return error;
    }

    job->outside = outside;
    job->domain = domain;
    domain->outside_jobs++;
    ev_timer_init(&job->deadline, on_deadline, seconds_until(exchange->deadline, node_clock()), 0);
    job->deadline.data = exchange->job = job;
    ev_timer_start(EV_DEFAULT, &job->deadline);
    return 0;
}

static int open_service(const struct gateway_service *order, void **state)
{
    struct outside *outside = *state = malloc(sizeof *outside);
    if (!outside)
        return -ENOMEM;
    *outside = (struct outside){
        .order = *order,
        .session = {.max_transfers = order->concurrency, .done = on_done},
    };
    libcurl_load(); /* now, while no request waits for the event loop */
    return 0;
}

const struct builtin outbound_service = {open_service, start, abandon, NULL};
