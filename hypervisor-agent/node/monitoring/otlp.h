/* Sends spans to an OpenTelemetry collector, from a thread of its own and a queue of fixed size. */
#pragma once

#include "node/monitoring/accounts.h"

struct otlp_span {
    const struct subject *callee, *caller; /* no caller for an HTTP client */
    bool is_outside;                       /* the callee is a `url` */
    struct sure_entry entry;
};

/* `url` is where to post, or NULL. Says why it fails. */
bool otlp_open(const char *url);
/* Never waits. False if there is no room for it. */
bool otlp_add(const struct otlp_span *span);
/* Gives what is queued a moment to leave. */
void otlp_close(void);

/* Of the spans that were queued. */
struct otlp_counts {
    uint64_t exported, failed;
};
struct otlp_counts otlp_counts(void);

/* otlp_json.c. An ExportTraceServiceRequest in OTLP's JSON, which the caller frees; or NULL. */
char *otlp_encode(struct otlp_span *spans, size_t count);
