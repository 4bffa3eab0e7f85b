#include "plane/watch.h"

#include "core/gcra.h"
#include "core/tally.h"
#include "core/trace.h"
#include "plane/domain.h"

#include <limits.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* For one domain: so many on clients' word, and as many by our own sampling. */
#define TRACES_PER_SECOND 100

static struct board *board;
static struct board_order tracing;
static uint64_t random_sequence;

static int entry_pipe;
static struct sure_entry unsent[PIPE_BUF / sizeof(struct sure_entry)]; /* all or none are written */
static size_t unsent_count;
static ev_idle flush; /* never started, only fed */

static void send_entries(void)
{
    if (unsent_count && write(entry_pipe, unsent, unsent_count * sizeof *unsent) < 0)
        for (size_t i = 0; i < unsent_count; i++)
            tally_loss(&board->tallies[unsent[i].account], unsent[i].uses);
    unsent_count = 0;
}

static void on_flush(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    send_entries();
}

int watch_start(const struct board_order *order, int board_file, int entries)
{
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED, board_file, 0);
    if (board == MAP_FAILED)
        return -errno;
    close(board_file);
    tracing = *order;
    entry_pipe = entries;
    arc4random_buf(&random_sequence, sizeof random_sequence);
    ev_idle_init(&flush, on_flush);
    return 0;
}

static bool may_record(_Atomic uint64_t *budget, uint64_t now)
{
    return !gcra_take(budget, (struct sure_rate){SURE_SECOND / TRACES_PER_SECOND, SURE_SECOND},
                      now);
}

static bool is_in_sample(void)
{
    return (double)(trace_random(&random_sequence) >> 11) * 0x1p-53 < tracing.sample;
}

void watch_arrival(struct exchange *exchange, uint64_t now)
{
    struct domain *domain = exchange->service->domain;
    struct sure_trace *trace = exchange->trace;
    exchange->account = exchange->service->watch.account;
    exchange->began = now;
    exchange->request_size = exchange->body.size;
    if (exchange->trace_size) {
        trace->is_recorded = tracing.records_traces && (trace->flags & TRACE_SAMPLED) &&
                             may_record(&domain->traces_asked, now);
    } else if (trace && tracing.records_traces && is_in_sample() &&
               may_record(&domain->traces_sampled, now)) {
        *trace = (struct sure_trace){.flags = TRACE_SAMPLED, .is_recorded = true};
        arc4random_buf(trace->id, sizeof trace->id);
        exchange->trace_size = TRACE_MIN_SIZE;
    }
    if (exchange->trace_size)
        trace_advance(trace, &random_sequence);
}

uint64_t watch_admit(const struct exchange *exchange, uint64_t now)
{
    const struct service *service = exchange->service;
    if (!service->watch.rate.cost || exchange->is_paid)
        return 0;
    struct sure_rate_words *words = service->builtin
                                        ? &board->rate_words
                                        : sure_pool_rate_words(service->domain->port.pool.base);
    return gcra_take(sure_rate_word(words, service->watch.rate_word), service->watch.rate, now);
}

void watch_end(const struct exchange *exchange, int status, size_t reply_size)
{
    if (!exchange->account)
        return;
    const struct service *service = exchange->service;
    uint64_t now = node_clock();
    tally_call(&board->tallies[exchange->account], status, now - exchange->began);
    uint32_t uses =
        entry_uses(service->watch.entry_uses, exchange->trace_size ? exchange->trace : NULL);
    if (!uses)
        return;

    struct sure_entry *entry = &unsent[unsent_count++];
    struct sure_message request = exchange_message(exchange, now);
    entry_describe(entry, &request);
    entry->target = service->target->number;
    entry->account = exchange->account;
    entry->status = status;
    entry->uses = uses;
    entry->request_size = exchange->request_size;
    entry->reply_size = reply_size;
    entry->began = exchange->began;
    entry->duration = now - exchange->began;
    if (unsent_count == sizeof unsent / sizeof *unsent)
        send_entries();
    else
        ev_feed_event(EV_DEFAULT, &flush, EV_CUSTOM);
}

void exchange_refuse(struct exchange *exchange, int error)
{
    watch_arrival(exchange, node_clock());
    watch_end(exchange, error, 0);
}
