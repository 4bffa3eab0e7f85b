/* What a function prints, as lines under its name on standard error, at a limited rate. */
#pragma once

#include "node/rate.h"

#include <ev.h>
#include <stddef.h>
#include <stdint.h>

struct log {
    char *name; /* APP/FUNCTION */
    char *line; /* what has come of a line so far */
    size_t line_size;
    struct rate *rate; /* its domain's */
    uint64_t dropped;
    ev_timer flusher;
};

void log_open(struct log *log, const char *app, const char *function, struct rate *rate);
void log_write(struct log *log, const char *text, size_t size);
/* Ends an unfinished line, and owns up to what was dropped. Also happens by itself, soon after. */
void log_flush(struct log *log);
void log_close(struct log *log);
void log_purge(const char *app);
