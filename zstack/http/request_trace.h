/* Reads W3C Trace Context from a request's headers. */
#pragma once

#include "abi/trace.h"
#include "http/request_head.h"

/*
 * Takes traceparent and tracestate out of a finished head, valid or not. Returns the size of the
 * trace that they give, whose `span` is the client's; or 0.
 */
size_t request_trace_take(struct request_head *head, struct sure_trace *trace);
