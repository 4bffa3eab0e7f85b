/*
 * One end of a connection or stream; abi/stream.h has the protocol. Each direction holds one
 * packet: a large message, or the small ones that were sent while the last packet was under way.
 */
#pragma once

#include "abi/stream.h"
#include "function/library.h"

/* Small enough to be copied, with its head. */
#define PACKET_ROOM (60 * SURE_KIB)

struct packet {
    sure_msg *message; /* without an owner; NULL for none */
    bool packed;
};

/* How an end moves its packets. */
struct connection_role {
    void (*outbox_filled)(sure_conn *);
    void (*inbox_wanted)(sure_conn *);
    void (*inbox_emptied)(sure_conn *);
    /* Waits for what has to go out, and lets go of the peer. */
    void (*close)(sure_conn *);
};

struct sure_conn {
    const struct connection_role *role;
    struct fiber *owner;
    LIST_ENTRY(sure_conn) owned;
    char name[STREAM_NAME_SIZE + 1];
    struct packet outbox, inbox;
    size_t inbox_taken;
    size_t largest;                 /* message that the peer takes */
    bool is_bytes;                  /* a streamed reply, whose messages run together */
    bool peer_closed, peer_is_done; /* it reads no more; it sends no more either */
    bool closing;
    int error;
    uint32_t users; /* its owner, and each fiber that is inside a call on it */
    LIST_HEAD(, waiter) waiters;

    union {
        struct { /* connect.c */
            struct call pull, push;
            uint64_t give_up_at;
            bool pulling, pushing;
        };
        struct { /* listen.c */
            LIST_ENTRY(sure_conn) named;
            uint32_t held_pull, held_push; /* 1 + the follow-up's handle, or 0 */
            bool end_was_pulled;
        };
    };
};

/* Owned by the current fiber. NULL without memory. */
sure_conn *connection_create(const struct connection_role *role);
/* Waits for connection_wake, or else until then. Returns false if that time has come. */
bool connection_wait(sure_conn *connection, uint64_t until);
void connection_wake(sure_conn *connection);
