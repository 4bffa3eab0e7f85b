/* The rest of a streamed reply, which the gateway pulls as fast as its client reads. */
#pragma once

#include "abi/stream.h"
#include "http/response.h"

struct http_stream {
    struct exchange exchange; /* first */
    void *owner;
    struct http_manner manner;
    char name[STREAM_NAME_SIZE + 1];
    char head[sizeof HEAD_STREAM + STREAM_NAME_SIZE + 1 + sizeof HEAD_ACTION + sizeof STREAM_CLOSE];
};

/* Returns 0 and sets *stream, to NULL if the reply is whole; or returns -errno. */
int http_stream_open(struct http_stream **stream, struct service *service,
                     const struct reply *reply);
/* Starts its exchange, whose `done` the owner has set. */
void http_stream_pull(struct http_stream *stream);
/* Tells the function that nobody listens any more, and frees the stream. No pull is under way. */
void http_stream_cancel(struct http_stream *stream);
