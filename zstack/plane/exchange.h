/*
 * One request to a function and its reply: where a protocol (HTTP) meets the data plane. A protocol
 * sees no ring and no pool. All of it runs on the gateway's one event loop.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/queue.h>

/* A deployed function. It lasts as long as the gateway. */
struct service;

size_t service_max_body(const struct service *service);
/* Where the follow-ups of its streams go (abi/stream.h). */
struct service *service_follow_ups(struct service *service);

/* Bytes that the gateway owns: on its heap while few, else in a service's pool. Zeroed is empty. */
struct body {
    char *data;
    size_t size, capacity;
    struct sure_pool *pool; /* NULL while on the heap */
};

/*
 * Makes room for `more` bytes after the first `size`, which it keeps. `limit` is the most that the
 * body can come to: its declared length, or else max_body. Returns 0, or -EBUSY without memory.
 */
int body_reserve(struct body *body, struct service *service, size_t more, size_t limit);
/* The same, but a large body may get all of `limit` at once, and so never move. */
int body_reserve_upload(struct body *body, struct service *service, size_t more, size_t limit);
/* Readies reserved room for `coming` more bytes. Returns how many to write before asking again. */
size_t body_prepare_step(struct body *body, size_t coming);
void body_free(struct body *body);
/* Counts a body in a pool as waiting for a slow client, or no longer. */
void body_stall(const struct body *body);
void body_unstall(const struct body *body);
/* Whether such bodies hold too much of this one's pool. */
bool body_pool_is_clogged(const struct body *body);

struct reply {
    int status;       /* the function's, 200 to 599; or -errno when the platform failed the call */
    const char *head; /* see abi/head.h. A private copy, but its bytes are the function's choice */
    size_t head_size;
    const char *data; /* the body. A guest may still change it: read each byte once */
    size_t size;
    /*
     * `head` and `data` last for the callback only. But a large body is in `pages`, and the
     * callback may keep it: copy the struct, zero this one, and call body_free later.
     */
    struct body pages;
    uint32_t origin;      /* who answered, for the follow-ups of a stream */
    uint64_t retry_after; /* with -EAGAIN: nanoseconds until the rate limit lets one through */
};

struct exchange {
    /* The protocol sets these, and leaves them alone until `done` runs or it abandons. */
    struct service *service;
    const char *head; /* at most SURE_MAX_HEAD */
    size_t head_size;
    struct body body;       /* the data plane frees it before `done`, or on abandon */
    uint32_t origin;        /* of a follow-up */
    struct sure_flow *flow; /* of an event, which starts after the earlier ones of that flow */
    /* Room for a trace, or NULL. With a size it holds the client's; the data plane changes both. */
    struct sure_trace *trace;
    uint16_t trace_size;
    void (*done)(struct exchange *exchange, struct reply *reply);

    /* The data plane's own. */
    TAILQ_ENTRY(exchange) waiting;
    uint64_t deadline;
    uint32_t hops;
    uint32_t account, request_size; /* for watch.h */
    bool is_paid;                   /* its caller's runtime has charged it to the rate */
    uint64_t began;
    uint64_t retry_after; /* unless 0, it is over its rate and only waits to be told */
    struct sure_call *call;
    void *job; /* in place of `call`, while a built-in service or another node has it */
    bool is_away, is_from_peer;
};

/* `done` runs once, later, never from inside this call. It may start or free the exchange. */
void exchange_start(struct exchange *exchange);
/* Counts a request that has its service and head, but will not be started. */
void exchange_refuse(struct exchange *exchange, int error);
/* Forgets a started exchange whose client has gone. `done` will not run. */
void exchange_abandon(struct exchange *exchange);
