/*
 * A link joins a caller to a callee with one ring for requests and one for replies, so a reply
 * never waits behind a request. A member's line to the agent is a link too. A port is a member's
 * side of all its links in one pool.
 *
 * The wake-up protocol, for everyone:
 *   to sleep    port_arm; look at every ring once more; only if nothing came, wait for the doorbell
 *   to wake     port_flush: publish, full fence, read the peer's `sleep`, ring if it is a new
 * number The two fences pair: either the sleeper sees the work, or the waker sees the sleeper. The
 * waker writes nothing to the peer's seat, so its death cannot swallow another member's doorbell.
 */
#pragma once

#include "core/pool.h"
#include "core/ring.h"

/* A message in private memory. Its sizes are checked; its pointers may lead into the pool. */
struct sure_message {
    uint64_t call, sent, deadline;
    const char *head, *body;
    const struct sure_trace *trace; /* only `trace_size` bytes of it */
    uint32_t head_size, body_size;
    struct pool_span buffer; /* if there is one, a link does not use `body` */
    int32_t status;
    uint16_t hops, trace_size;
    struct sure_flow *flow; /* of a call, or NULL */
    uint64_t origin;        /* see core/caller.h. Only the high half goes through a ring */
};

struct sure_link {
    struct sure_port *port;
    struct ring_writer out;
    struct ring_reader in;
    const struct sure_seat *far_seat;
    uint32_t cell, peer, peer_seat;
    uint32_t rung;       /* the peer's sleep that was last rung for */
    uint32_t peeked;     /* the frame that link_consume will skip */
    uint64_t full_until; /* the flush before which nothing may overtake a message that waits */
    bool wrote, read;
    struct sure_link *next_unflushed;
};

struct sure_port {
    struct sure_pool pool;
    struct sure_seat *seat;
    uint32_t sleeps;
    uint64_t flushes;
    struct sure_link *unflushed;
    void (*ring_doorbell)(struct sure_link *link);
};

/* `up` comes from the agent, or is the agent's own. The cell's indexes start at zero. */
void link_open(struct sure_link *link, struct sure_port *port, const struct sure_control *up,
               enum link_end end);
/* For a link whose peer has gone: frees what was on offer to it. The cell may then be reused. */
void link_close(struct sure_link *link);

/*
 * Queues a message and offers its buffer, less any steps past the body. Returns false, having done
 * nothing, if the ring is full, and from then until the next flush. The doorbell rings when there
 * may be room.
 */
bool link_send(struct sure_link *link, const struct sure_message *message);
/* Whether link_send would succeed now. After false, it is as if that had failed. */
bool link_has_room(struct sure_link *link, const struct sure_message *message);

/* Sends a control message, on a seat's link. */
bool link_tell(struct sure_link *link, enum sure_control_kind kind, const void *body, size_t size,
               uint64_t now);

/* Returns 1 and the next message, whose bytes last until port_flush; 0 for none; or -EPROTO. */
int link_peek(struct sure_link *link, struct sure_message *message);
/* Takes the buffer of the peeked message. False if its sender has died meanwhile. */
bool link_take(struct sure_link *link, const struct sure_message *message);
/* Takes back the buffer of a sent message, whose receiver has died. False if that took it. */
bool link_withdraw(struct sure_link *link, struct pool_span buffer, uint64_t frame_end);
void link_consume(struct sure_link *link);
/* Consumes a message that nobody wants, and frees its buffer. */
void link_discard(struct sure_link *link, const struct sure_message *message);

void port_flush(struct sure_port *port);
void port_arm(struct sure_port *port);
void port_disarm(struct sure_port *port);
