#include "node/log.h"

#include "app/text.h"
#include "host/host.h"
#include "orders.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LINE 4096
#define FLUSH_SECONDS 0.25
#define BYTES_PER_SECOND (CONFIG_SURE_LOG_KIB_PER_SECOND * SURE_KIB)
#define BURST SURE_SECOND
#define LINE_COST 128 /* in bytes: for a short line, the write is what costs */
#define ESCAPE_COST 6

static void end_line(struct log *log)
{
    size_t size = log->line_size, bytes = strlen(log->name);
    log->line_size = 0;
    for (size_t i = 0; i < size; i++)
        bytes += isprint((unsigned char)log->line[i]) ? 1 : ESCAPE_COST;
    rate_charge(log->rate,
                (bytes > LINE_COST ? bytes : LINE_COST) * SURE_SECOND / BYTES_PER_SECOND);

    fprintf(stderr, "%s: ", log->name);
    text_print_escaped(stderr, log->line, size - (size && log->line[size - 1] == '\r'));
    log->dropped += fputc('\n', stderr) == EOF;
}

void log_write(struct log *log, const char *text, size_t size)
{
    if (!log->line)
        log->line = host_calloc(1, MAX_LINE);
    size_t i = 0;
    for (bool allowed = !rate_is_exceeded(log->rate, BURST); allowed && i < size; i++) {
        if (text[i] == '\n' || log->line_size == MAX_LINE) {
            end_line(log);
            allowed = !rate_is_exceeded(log->rate, BURST);
        }
        if (text[i] != '\n')
            log->line[log->line_size++] = text[i];
    }
    if (i < size) {
        log->line_size = 0;
        log->dropped += text[size - 1] != '\n';
        for (; i < size; i++)
            log->dropped += text[i] == '\n';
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
        text_complain("%s printed faster than the log takes (at most %d KiB a second for its "
                      "domain); %lu lines "
                      "were dropped",
                      log->name, CONFIG_SURE_LOG_KIB_PER_SECOND, log->dropped);
    log->dropped = 0;
}

static void on_flusher(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    log_flush(timer->data);
}

void log_open(struct log *log, const char *app, const char *function, struct rate *rate)
{
    *log = (struct log){.name = host_format("%s/%s", app, function), .rate = rate};
    ev_init(&log->flusher, on_flusher);
    log->flusher.data = log;
}

void log_close(struct log *log)
{
    log_flush(log);
    ev_timer_stop(EV_DEFAULT, &log->flusher);
    free(log->line);
    free(log->name);
}

void log_purge(const char *app)
{
    (void)app;
}
