#include "log/log.h"

#include "app/text.h"
#include "contract/orders.h"
#include "host/host.h"

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MAX_LINE 4096
#define FLUSH_SECONDS 0.25
#define BYTES_PER_SECOND (CONFIG_SURE_LOG_KIB_PER_SECOND * SURE_KIB)
#define BURST SURE_SECOND
#define LINE_COST 128 /* in bytes: for a short line, the write is what costs */

enum author { FUNCTION, AGENT };

static void put_line(struct log *log, enum author author, const char *text, size_t size)
{
    static FILE *escaped;
    static char *line;
    static size_t line_size;
    if (!escaped && !(escaped = open_memstream(&line, &line_size)))
        errx(1, "out of memory");
    rewind(escaped);
    fprintf(escaped, author == AGENT ? "%s " : "%s: ", log->name);
    text_print_escaped(escaped, text, size - (size && text[size - 1] == '\r'));
    if (fflush(escaped))
        return;

    if (log->rate)
        rate_charge(log->rate, (line_size > LINE_COST ? line_size : LINE_COST) * SURE_SECOND /
                                   BYTES_PER_SECOND);
    log_file_append(log->file, line, line_size);
    fprintf(stderr, "%s%.*s\n", author == AGENT ? "sure: " : "", (int)line_size, line);
}

static void start_soon(ev_timer *timer)
{
    if (ev_is_active(timer))
        return;
    ev_timer_set(timer, FLUSH_SECONDS, 0);
    ev_timer_start(EV_DEFAULT, timer);
}

bool log_has_room(struct log *log)
{
    if (!rate_is_exceeded(log->rate, BURST))
        return true;
    log->dropped++;
    start_soon(&log->confessor);
    return false;
}

static void confess(struct log *log)
{
    ev_timer_stop(EV_DEFAULT, &log->confessor);
    if (log->dropped)
        log_note(log,
                 "printed faster than the log takes (at most %d KiB a second for its domain); "
                 "%lu lines were dropped",
                 CONFIG_SURE_LOG_KIB_PER_SECOND, log->dropped);
    log->dropped = 0;
}

static void on_confessor(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    confess(timer->data);
}

void log_open(struct log *log, const char *app, const char *function, struct rate *rate)
{
    *log = (struct log){
        .name = host_format("%s/%s", app, function), .rate = rate, .file = log_file_open(app)};
    ev_init(&log->confessor, on_confessor);
    log->confessor.data = log;
}

void log_open_copy(struct log *copy, const struct log *log)
{
    *copy = (struct log){.name = host_format("%s", log->name), .file = log_file_share(log->file)};
}

void log_hide(struct log *log, char *const *secrets, size_t count)
{
    redactor_free(log->secrets);
    log->secrets = redactor_create(secrets, count);
}

void log_close(struct log *log)
{
    if (!log->name)
        return;
    log->rate = NULL; /* its domain may have gone first */
    confess(log);
    redactor_free(log->secrets);
    log_file_close(log->file);
    free(log->name);
    *log = (struct log){0};
}

/* A line that the agent makes. Its parts may come from a guest or a client. */
struct remark {
    struct redaction redaction;
    char text[MAX_LINE];
    size_t size;
};

static void add_to_remark(struct redaction *redaction, const char *text, size_t size)
{
    struct remark *remark = (struct remark *)redaction;
    size = sure_min(size, MAX_LINE - remark->size);
    memcpy(remark->text + remark->size, text, size);
    remark->size += size;
}

__attribute__((format(printf, 3, 0))) static void put_remark(struct log *log, enum author author,
                                                             const char *format, va_list arguments)
{
    char *text = host_format_list(format, arguments);
    struct remark remark = {.redaction.emit = add_to_remark};
    redactor_feed(log->secrets, &remark.redaction, text, strlen(text));
    redactor_finish(log->secrets, &remark.redaction);
    put_line(log, author, remark.text, remark.size);
    free(text);
}

void log_print(struct log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (log_has_room(log))
        put_remark(log, FUNCTION, format, arguments);
    va_end(arguments);
}

void log_note(struct log *log, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    put_remark(log, AGENT, format, arguments);
    va_end(arguments);
}

/* Once one line of a write has been dropped, so are the rest, without a look at the clock. */
static void end_line(struct log_stream *stream)
{
    if (stream->is_over_rate)
        stream->log->dropped++;
    else if (log_has_room(stream->log))
        put_line(stream->log, FUNCTION, stream->line, stream->line_size);
    else
        stream->is_over_rate = true;
    stream->line_size = 0;
    ev_timer_stop(EV_DEFAULT, &stream->flusher); /* the next line gets its own time */
}

/* Lines are cut and dropped only after redaction, or a part of a secret could slip through. */
static void add_to_line(struct redaction *redaction, const char *text, size_t size)
{
    struct log_stream *stream = (struct log_stream *)redaction;
    if (!stream->line)
        stream->line = host_calloc(1, MAX_LINE);
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '\n' || stream->line_size == MAX_LINE)
            end_line(stream);
        if (text[i] != '\n')
            stream->line[stream->line_size++] = text[i];
    }
}

static void end_unfinished_line(struct log_stream *stream)
{
    if (stream->line_size)
        end_line(stream);
    stream->is_over_rate = false;
    free(stream->line);
    stream->line = NULL;
}

/* What may be the start of a secret stays behind, for as long as it takes. */
static void on_flusher(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    end_unfinished_line(timer->data);
}

void log_stream_open(struct log_stream *stream, struct log *log)
{
    *stream = (struct log_stream){.redaction.emit = add_to_line, .log = log};
    ev_init(&stream->flusher, on_flusher);
    stream->flusher.data = stream;
}

void log_write(struct log_stream *stream, const char *text, size_t size)
{
    redactor_feed(stream->log->secrets, &stream->redaction, text, size);
    stream->is_over_rate = false;
    if (stream->line_size)
        start_soon(&stream->flusher);
}

void log_flush(struct log_stream *stream)
{
    redactor_finish(stream->log->secrets, &stream->redaction);
    end_unfinished_line(stream);
    confess(stream->log);
}
