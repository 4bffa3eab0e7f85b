/* Turns a function's reply, or a failure, into the bytes of a response. */
#pragma once

#include "http/failure.h"
#include "plane/exchange.h"

/* What a request asks of its response. */
struct http_manner {
    bool head_only, version_1_0, keep_alive;
    bool streamed; /* in chunks; or, for HTTP/1.0, until the connection closes */
};

struct http_response {
    const char *head; /* lasts until the next response is made */
    size_t head_size;
    const char *body;
    size_t body_size;
    struct body *pages; /* the reply's, if they hold `body` */
    const char *tail;   /* a constant that follows the body, or NULL */
};

struct http_response http_response_to_reply(struct reply *reply, struct http_manner manner);
/* Whether a stream that begins so has any more for the client. */
bool http_response_has_body(int status, struct http_manner manner);
/* More of a streamed response; with NULL, its end. */
struct http_response http_response_part(struct reply *part, struct http_manner manner);
struct http_response http_response_to_failure(enum http_failure failure, struct http_manner manner);
struct http_response http_response_continue(void);
