/* Reads one request from a stream of bytes into an exchange that is ready to start. */
#pragma once

#include <llhttp.h>

#include "abi/trace.h"
#include "http/request_head.h"
#include "http/response.h"
#include "http/server.h"
#include "plane/exchange.h"

enum http_stage {
    HTTP_STAGE_BLANK, /* nothing yet but empty lines */
    HTTP_STAGE_REQUEST_LINE,
    HTTP_STAGE_HEADERS,
    HTTP_STAGE_BODY,
    HTTP_STAGE_COMPLETE,
};

struct http_request;

/* What takes, in a function's place, the requests for one path and those below it on every host. */
struct http_desk {
    const char *path;
    /* The head is whole. Sets `body_limit`, and `business` if it likes. */
    enum http_failure (*open)(struct http_request *request);
    /* As body_reserve, for the exchange's body. */
    int (*reserve)(struct http_request *request, size_t more);
    /* The body is whole. Unless it fails, the exchange's `done` runs once, later. */
    enum http_failure (*submit)(struct http_request *request);
    /* Follows every `open`. */
    void (*close)(struct http_request *request);
};

void http_request_set_desk(const struct http_desk *desk);

struct http_request {
    struct exchange exchange; /* first; all but `done` is filled in here */
    void *owner;
    const char *client; /* its address, if the owner knows one */
    bool is_in_tls;
    enum http_stage stage;
    enum http_failure failure; /* once set, it is the answer, and nothing more may be fed */
    struct http_manner manner;
    bool awaits_continue;
    const struct http_desk *desk; /* or NULL, if it is for a function */
    void *business;               /* the desk's own */

    /* The reader's own. */
    enum http_audience audience;
    llhttp_t parser;
    int previous;           /* byte of framing, which is all that is not payload */
    size_t framing_allowed; /* bytes */
    size_t payload_left;    /* of the declared body, or of this chunk */
    size_t body_limit;
    struct sure_trace trace;  /* from here on, a new request is not zeroed */
    struct request_head head; /* last, so that a short one leaves most of its pages untouched */
};

/* NULL without memory. */
struct http_request *http_request_new(enum http_audience audience, void *owner);
void http_request_free(struct http_request *request);

/* Returns how much it took: everything, unless the request is now complete or has failed. */
size_t http_request_feed(struct http_request *request, const char *data, size_t size);

/*
 * Where the next bytes of a large body belong. Those that are read to there and fed from there are
 * not copied. Returns NULL, and leaves *size alone, when there is no such place.
 */
char *http_request_room(struct http_request *request, size_t *size);

/* For one that is complete. A desk has begun on it already, and lets go when it is freed. */
static inline void http_request_start(struct http_request *request)
{
    if (!request->desk)
        exchange_start(&request->exchange);
}

static inline void http_request_abandon(struct http_request *request)
{
    if (!request->desk)
        exchange_abandon(&request->exchange);
}
