#include "node/log.h"

#include "app/text.h"
#include "host/host.h"
#include "orders.h"

#include <stdio.h>
#include <string.h>

#define MAX_LINE 4096
#define FLUSH_SECONDS 0.25
#define BYTES_PER_SECOND (CONFIG_SURE_LOG_KIB_PER_SECOND * SURE_KIB)
#define BURST SURE_SECOND

static void end_line(struct log *log)
{
    uint64_t now = node_clock();
    size_t size = log->line_size;
    log->line_size = 0;
    if (log->paid_until > now + BURST) {
        log->dropped++;
        return;
    }
    uint64_t cost = (strlen(log->name) + size + 1) * SURE_SECOND / BYTES_PER_SECOND;
    log->paid_until = (log->paid_until > now ? log->paid_until : now) + cost;

    fprintf(stderr, "%s: ", log->name);
    text_print_escaped(stderr, log->line, size - (size && log->line[size - 1] == '\r'));
    log->dropped += fputc('\n', stderr) == EOF;
}

void log_write(struct log *log, const char *text, size_t size)
{
    if (!log->line)
        log->line = host_calloc(1, MAX_LINE);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\n' || log->line_size == MAX_LINE)
            end_line(log);
        if (text[i] != '\n')
            log->line[log->line_size++] = text[i];
    }
    if ((log->line_size || log->dropped) && !ev_is_active(&log->flusher)) {
        ev_timer_set(&log->flusher, FLUSH_SECONDS, 0);
        ev_timer_start(EV_DEFAULT, &log->flusher);
    }
}

void log_flush(struct log *log)
{
    if (log->line_size)
        end_line(log);
    if (log->dropped)
        text_complain("%s printed faster than the log takes (at most %d KiB a second); %lu lines "
                      "were dropped",
                      log->name, CONFIG_SURE_LOG_KIB_PER_SECOND, log->dropped);
    log->dropped = 0;
}

static void on_flusher(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    log_flush(timer->data);
}

void log_open(struct log *log, const char *app, const char *function)
{
    *log = (struct log){.name = host_format("%s/%s", app, function)};
    ev_init(&log->flusher, on_flusher);
    log->flusher.data = log;
}
