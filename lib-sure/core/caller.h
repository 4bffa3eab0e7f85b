/*
 * The calling side of a port, for a runtime and for the gateway alike: it connects on first use,
 * matches replies to calls, and ends every call exactly once, by its reply, its deadline or the
 * death of its callee. It queues nothing: whoever has a message keeps it until the call has ended.
 *
 * A follow-up must reach the instance that began its stream. So a reply has an origin: in the low
 * half the link that it came by, and in the high half the same for a gateway that passed it on.
 */
#pragma once

#include "abi/clock.h"
#include "core/link.h"

#include <sys/queue.h>

/* A question to the agent, for a link, and its answer unless that was the link. */
struct sure_asking {
    bool is_open;
    int refusal;
    uint64_t not_before; /* when to ask again */
};

/* Calls that must start in order: while one is under way, the next can only follow it. */
struct sure_flow {
    uint32_t origin, under_way;
    uint64_t held_in; /* for whoever queues its calls; a send clears it */
};

/* Zeroed but for its number, it is ready for use. */
struct sure_target {
    SLIST_HEAD(, sure_outbound) outbounds; /* oldest first; none is down */
    uint32_t number;                       /* what the agent knows it by */
    struct sure_asking asking;
};

/* A link on which this member calls. */
struct sure_outbound {
    struct sure_link link;
    struct sure_target *target;
    uint32_t origin;     /* shared with the link for its follow-ups */
    uint32_t unanswered; /* a callee answers every request, even one that its caller gave up */
    struct sure_asking asking; /* for that link */
    bool for_follow_ups, draining, awaited, broken, reported, down;
    TAILQ_HEAD(, sure_call) calls; /* oldest first */
    SLIST_ENTRY(sure_outbound) sibling;
    TAILQ_ENTRY(sure_outbound) entry;
};

struct sure_call {
    uint64_t id; /* 0 while the slot is free, or its outcome is waiting in `ended` */
    uint64_t deadline, cookie;
    struct sure_outbound *outbound;
    uint64_t ring_end; /* the callee has seen the request once it has consumed this far */
    struct pool_span buffer;
    uint32_t buffer_size;
    int error;
    struct sure_flow *flow; /* or NULL */
    TAILQ_ENTRY(sure_call) of_link;
    struct sure_call *next;
};

#define CALLER_MAX_CALLS 65536

struct sure_caller {
    /* Its owner sets these, then calls caller_init. Slots are touched only as they are needed. */
    struct sure_port *port;
    struct sure_call *calls;
    uint32_t capacity;
    /* Sends to the agent. After false, the caller tries again on a later use. */
    bool (*tell_agent)(struct sure_caller *, enum sure_control_kind, const struct sure_control *);
    /* The caller has finished with a link, and the agent knows. */
    void (*dispose)(struct sure_outbound *);

    uint32_t used, last_origin;
    uint64_t serial;
    uint64_t next_deadline; /* no call ends by timeout before this */
    struct sure_call *free, *ended;
    TAILQ_HEAD(, sure_outbound) awaited;
};

/*
 * `reply.status` is an HTTP status or -errno. After -ERESTART the callee never saw the request:
 * `reply.buffer` is its buffer, owned again, and it should be sent once more. Those of one link
 * come newest first.
 */
struct sure_outcome {
    uint64_t cookie;
    struct sure_message reply;
};

void caller_init(struct sure_caller *caller);

/*
 * Sends a request, filling in its `call`; one with an `origin` is a follow-up. Returns 0 and sets
 * *call; -EAGAIN, to try again after the next doorbell or word from the agent; -EBUSY without a
 * free slot, or if it would miss its deadline; -ECONNRESET if its origin has gone; or the agent's
 * refusal.
 */
int caller_send(struct sure_caller *caller, struct sure_target *target,
                struct sure_message *request, uint64_t cookie, struct sure_call **call);
/* Its second half, on the link that balance_choose gave. */
int caller_send_on(struct sure_caller *caller, struct sure_outbound *outbound,
                   struct sure_message *request, uint64_t cookie, struct sure_call **call);

/* The next call that has ended. Its buffer is the owner's; its other bytes last until a flush. */
bool caller_next(struct sure_caller *caller, uint64_t now, struct sure_outcome *outcome);

/* Whether caller_next may have anything to do, now or later. */
bool caller_is_busy(const struct sure_caller *caller);

/* The agent's messages. */
void caller_link_up(struct sure_caller *caller, struct sure_outbound *outbound,
                    struct sure_target *target, const struct sure_control *up);
/* LINK_DOWN, DRAIN or REFUSED. */
void caller_hear(struct sure_caller *caller, struct sure_target *target,
                 enum sure_control_kind kind, const struct sure_control *control);

/* balance.c. Finds the link for a message, or returns what caller_send does instead. */
int balance_choose(struct sure_caller *caller, struct sure_target *target,
                   const struct sure_message *request, struct sure_outbound **chosen);
