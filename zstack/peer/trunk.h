/*
 * A trunk is this gateway's end of a link to another. (In the code, a `link` is a pair of rings.)
 * It carries the calls of whichever gateway dialled it; each is an errand at both ends.
 *
 * Reading never stops, so nothing waits behind a call that cannot go on. For that, a small message
 * is taken or refused at once, and a large body is sent only once there is room for all of it.
 */
#pragma once

#include "peer/transport.h"
#include "plane/domain.h"

#define TRUNK_BUCKETS 4096

/* What one domain has to send on a trunk. Lanes take turns. */
struct lane {
    struct domain *domain; /* NULL in that for the trunk's own frames, and for questions */
    char *frames;
    size_t start, end, capacity;
    uint64_t queued, written; /* bytes, ever */
    TAILQ_HEAD(, errand) sending;
    TAILQ_ENTRY(lane) talking, carrying;
};

struct errand {
    struct trunk *trunk;
    struct lane *lane;
    uint64_t id;
    struct holdings charged;

    /* Of a large body. */
    enum { BODY_NONE, BODY_OFFERED, BODY_SENDING, BODY_WAITING, BODY_ARRIVING } state;
    struct cargo *cargo;
    struct body arriving;
    size_t size, sent;
    enum share share;
    TAILQ_ENTRY(errand) turn;

    LIST_ENTRY(errand) bucket;
    TAILQ_ENTRY(errand) entry;
};

/* What differs between the end that calls and the end that serves. */
struct trunk_role {
    /* A message, or FRAME_CANCEL. `errand` is NULL if its call is not known. False if it is wrong.
     */
    bool (*hear)(struct trunk *trunk, struct errand *errand, const struct frame *frame);
    /* The large body is in `arriving`, or there is no memory for it. */
    void (*arrived)(struct errand *errand, int error);
    void (*sent)(struct errand *errand); /* the last of its large body */
    void (*lost)(struct errand *errand); /* the trunk is closing: remove it */
};

struct trunk {
    struct transport transport; /* first */
    const struct trunk_role *role;
    /* Runs as it opens, and with `transport.fault` set as it closes. */
    void (*changed)(struct trunk *trunk);
    void *owner;

    TAILQ_HEAD(errand_list, errand) errands; /* oldest first */
    LIST_HEAD(errand_bucket, errand) * buckets;
    uint64_t last_id;
    ev_timer deadlines;
    uint64_t next_deadline;

    struct lane own_lane, **lanes; /* by domain */
    size_t lane_count;
    TAILQ_HEAD(, lane) talking, carrying; /* those with frames, and with large bodies */
    size_t unreceipted;
    bool is_data_next;

    char *input; /* the start of a frame */
    size_t input_size;
    size_t data_left, receipt_due;
    struct errand *data_for; /* NULL if nobody wants it */
    bool expects_data;

    unsigned silent_ticks, idle_ticks;
    bool is_due;
    TAILQ_ENTRY(trunk) entry, due;
};

/* trunk.c */

/* Its socket is then to be accepted or connected. `peer` is NULL for the first. NULL without
 * memory. */
struct trunk *trunk_create(const struct trunk_role *role, const char *peer,
                           void (*changed)(struct trunk *), void *owner);
/* It closes at the end of this turn of the loop. */
void trunk_fail(struct trunk *trunk, const char *fault);
/* Has it looked at then. */
void trunk_touch(struct trunk *trunk);

static inline bool trunk_is_up(const struct trunk *trunk)
{
    return trunk && trunk->transport.is_open && !trunk->transport.fault;
}

/* errand.c */

void errand_add(struct errand *errand, struct trunk *trunk, struct lane *lane, uint64_t id);
struct errand *errand_find(const struct trunk *trunk, uint64_t id);
/* Stops a large body on its way in or out, and frees it. */
void errand_drop_body(struct errand *errand);
void errand_remove(struct errand *errand);
/* Says what it holds now, in place of what it held. */
void errand_charge(struct errand *errand, struct holdings holdings);
/* All that links hold for the lane's domain. */
struct holdings *lane_holdings(const struct lane *lane);
/* Whether that leaves room on the heap. */
bool lane_is_within(const struct lane *lane, enum share share);

/* sending.c */

/* NULL without memory. */
struct lane *trunk_lane(struct trunk *trunk, struct domain *domain);
/* Queues a frame that is a header alone. */
void trunk_signal(struct trunk *trunk, struct lane *lane, enum frame_kind kind, uint64_t call);
/* Queues a message, without its body if that is large. */
void trunk_send(struct trunk *trunk, struct lane *lane, const struct frame *message);
/* Follows a large message, and takes its body over. */
void sending_offer(struct errand *errand, struct body *body);
void sending_begin(struct errand *errand);
/* For one that is offered or being sent. Gives the body back, unless `body` is NULL. */
void sending_stop(struct errand *errand, struct body *body);
/* Returns whether another turn is needed: for what is left, or for what waited for room. */
bool sending_flush(struct trunk *trunk);
/* Frees the buffers of the lanes that are empty; or, once the trunk has failed, all of each. */
void sending_trim(struct trunk *trunk);

/* receiving.c */

void receiving_read(struct trunk *trunk);
/* Follows a large message. Asks for the body once the lane's domain is within its share. */
void receiving_expect(struct errand *errand, size_t size, enum share share);
/* For one that is waiting or arriving. */
void receiving_stop(struct errand *errand);
/* Notes that a domain holds less than it did. */
void receiving_reconsider(void);
/* Finds room for the bodies that wait. Returns whether it dealt with any. */
bool receiving_admit(void);
