/*
 * Either end of a keep-alive HTTP/1.1 connection on loopback, with one message under way at a time.
 * A message usually costs its sender one system call, and its receiver one.
 */
#pragma once

#include <llhttp.h>

#include "bytes.h"
#include "loop.h"

/* It lasts for the callback only. */
struct parsed {
    const char *method; /* of a request, as is `target`, which the callback may rewrite */
    char *target;
    int status;          /* of a response */
    const char *headers; /* as in abi/head.h */
    size_t headers_size;
    const char *body;
    size_t body_size;
};

struct connection {
    struct watcher watcher; /* first */
    /* The owner sets these. The first may send but not close; the second must close. */
    void (*received)(struct connection *connection, const struct parsed *message);
    void (*ended)(struct connection *connection);

    llhttp_t parser;
    struct bytes target, headers, body, unsent;
    const char *whole_body; /* in the read buffer, if it came in one piece */
    size_t whole_size;
};

/* Each takes a zeroed connection with its callbacks set. */
void connection_serve(struct connection *connection, int accepted_fd);
void connection_dial(struct connection *connection, uint16_t port);

/* Ends `head`, which has the first line and the headers. A NULL `body` gets no Content-Length. */
void connection_send(struct connection *connection, struct bytes *head, const void *body,
                     size_t body_size);
void connection_close(struct connection *connection);
