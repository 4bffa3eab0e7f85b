/*
 * A function's log: lines under its name, on standard error and in its app's file, with its secrets
 * replaced and all that a terminal would obey escaped. Nothing here waits.
 */
#pragma once

#include "log/log_file.h"
#include "log/rate.h"
#include "log/redactor.h"

#include <ev.h>
#include <stddef.h>
#include <stdint.h>

/* One for each deployed version of a function. */
struct log {
    char *name;        /* APP/FUNCTION */
    struct rate *rate; /* its domain's */
    struct log_file *file;
    struct redactor *secrets;
    uint64_t dropped;
    ev_timer confessor;
};

/* What one instance prints. */
struct log_stream {
    struct redaction redaction;
    struct log *log;
    char *line; /* what has come of a line so far */
    size_t line_size;
    bool is_over_rate;
    ev_timer flusher;
};

void log_open(struct log *log, const char *app, const char *function, struct rate *rate);
/* Before its first stream opens. Each entry is "NAME=value", and is copied. */
void log_hide(struct log *log, char *const *secrets, size_t count);
/* After log_flush on each of its streams. Harmless on a log of zeros. */
void log_close(struct log *log);
/* Another handle on a log, without its secrets or rate, for notes that may come after log_close. */
void log_open_copy(struct log *copy, const struct log *log);

void log_stream_open(struct log_stream *stream, struct log *log);
/* An unfinished line comes out by itself, soon after. */
void log_write(struct log_stream *stream, const char *text, size_t size);
/* For when the instance has ended: writes all that is left. The stream may then be freed. */
void log_flush(struct log_stream *stream);

/* A line as if the function had printed it, so within its domain's rate. */
void log_print(struct log *log, const char *format, ...) __attribute__((format(printf, 2, 3)));
/*
 * A line of the agent's own, which no function can forge: "APP/FUNCTION ", then the text. It is
 * never dropped for the rate, so ask log_has_room first where a tenant or client sets the pace.
 */
void log_note(struct log *log, const char *format, ...) __attribute__((format(printf, 2, 3)));
/* If it has not, counts a line as dropped. */
bool log_has_room(struct log *log);
