/* Backtraces of crashes. A jailed child makes each, one at a time, and at a bounded rate. */
#pragma once

#include "log/log.h"

/*
 * If a dead instance has left the skeleton of its stack, its backtrace comes in the log later.
 * The seat, the image and the log may all go at once. `rate` is its domain's.
 */
void backtrace_request(struct log *log, struct rate *rate, struct sure_seat *seat,
                       const char *image);
/* For a node that is ending: drops the requests, and kills the child. */
void backtrace_cancel_all(void);
