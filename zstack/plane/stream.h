/* The rest of a streamed reply, which the gateway pulls as fast as it is wanted. */
#pragma once

#include "abi/stream.h"
#include "plane/exchange.h"

struct stream {
    struct exchange exchange; /* first */
    void *owner;
    char name[STREAM_NAME_SIZE + 1];
    char head[sizeof HEAD_STREAM + STREAM_NAME_SIZE + 1 + sizeof HEAD_ACTION + sizeof STREAM_CLOSE];
};

bool stream_is_opened_by(const struct reply *reply);
/* Returns 0 and sets *stream, to NULL if the reply is whole; or returns -errno. */
int stream_open(struct stream **stream, struct service *service, const struct reply *reply);
/* Starts its exchange, whose `done` the owner has set. */
void stream_pull(struct stream *stream);
/* Tells the function that nobody listens any more, and frees the stream. No pull is under way. */
void stream_cancel(struct stream *stream);
