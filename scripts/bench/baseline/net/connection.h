/*
 * Either end of a keep-alive HTTP/1.1 connection on loopback, with one message under way at a time.
 * A message usually costs its sender one system call, and its receiver one. A large body goes
 * straight between a buffer and the socket, so the kernel makes the only copies.
 */
#pragma once

#include <llhttp.h>
#include <sys/uio.h>

#include "buffer.h"
#include "bytes.h"
#include "loop.h"

#define LARGEST_SMALL_BODY (64 * 1024UL)

/* It lasts for the callback only. */
struct parsed {
    const char *method; /* of a request, as is `target`, which the callback may rewrite */
    char *target;
    int status;          /* of a response */
    const char *headers; /* as in abi/head.h */
    size_t headers_size;
    const char *body;
    size_t body_size;
    uint32_t buffer; /* that holds a large body, which buffer_hold keeps; else 0 */
};

struct connection {
    struct watcher watcher; /* first */
    /* The owner sets these. The first may send but not close; the second must close. */
    void (*received)(struct connection *connection, const struct parsed *message);
    void (*ended)(struct connection *connection);

    llhttp_t parser;
    struct bytes target, headers, body, unsent;
    const char *whole_body; /* in the read buffer if it came in one piece, or in `incoming` */
    size_t whole_size;
    uint32_t incoming, outgoing; /* buffers */
    struct iovec outgoing_rest;
};

/* Each takes a zeroed connection with its callbacks set. */
void connection_serve(struct connection *connection, int accepted_fd);
void connection_dial(struct connection *connection, uint16_t port);

/*
 * Ends `head`, which has the first line and the headers. A NULL `body` gets no Content-Length.
 * Unless `buffer` is 0, the body lies in it, and it is released once that has gone.
 */
void connection_send(struct connection *connection, struct bytes *head, const void *body,
                     size_t body_size, uint32_t buffer);
void connection_close(struct connection *connection);
