/*
 * The gate: all that a function can ask of its runtime. Images are built against this file,
 * abi/console.h and abi/guest.h, so a change that one of them would notice needs a new
 * SURE_ABI_VERSION.
 *
 * One crossing carries a batch. The runtime runs the pending operations in order, writes each
 * result in place, and appends events. It returns once there is an event, an operation has failed
 * or has an answer, or `wake_at` has come. An operation that cannot run yet (a full ring, no link
 * so far) stays pending, and the function passes it again. Addresses are integers, since the
 * runtime trusts none of them. Times are on the guest's own clock.
 */
#pragma once

#include "abi/bounds.h"
#include "abi/clock.h"

#include <stdbool.h>
#include <stdint.h>

#define SURE_ABI_VERSION 2

enum sure_op_kind {
    SURE_OP_CALL =
        1, /* the message, to `target` (named by argv[1 + target]), on behalf of `request` */
    SURE_OP_REPLY, /* the message and `status`; ends `request` */
    SURE_OP_ALLOC, /* a zeroed buffer of `body_size`; sets `buffer` and `body` */
    SURE_OP_FREE,  /* `buffer` */
    SURE_OP_LOG,   /* `body`, up to SURE_MAX_LOG bytes; see also abi/console.h */
    SURE_OP_READY, /* sure_init has succeeded */
    SURE_OP_EXIT,
    /* For abi/stream.h. */
    SURE_OP_FOLLOW_UP,   /* a call, to the instance that `origin` names */
    SURE_OP_REPLY_EARLY, /* a reply that leaves `request` open and renews it; a REPLY then ends it
                          */
    SURE_OP_RENEW,       /* starts the `timeout` of such a request afresh */
    SURE_OP_SUBSCRIBERS, /* copies the table of abi/topic.h to `body`, which has room for any */
};

#define SURE_OP_PENDING 1
#define SURE_MAX_CALLS 4096
/* A pull and a push for each open request, and some that are answered at once. */
#define SURE_FOLLOW_UPS(concurrency) (2 * (concurrency) + 32)
#define SURE_MAX_REQUESTS (SURE_MAX_CONCURRENCY + SURE_FOLLOW_UPS(SURE_MAX_CONCURRENCY))
/* All that can have to wait, with two replies for a request, and room for more. */
#define SURE_MAX_OPS (SURE_MAX_CALLS + SURE_MAX_REQUESTS + SURE_MAX_CONCURRENCY + 64)
#define SURE_MAX_LOG 4096

struct sure_op {
    uint16_t kind;
    int16_t
        result; /* SURE_OP_PENDING, then 0 or -errno. After a failure the buffer is still held */
    int16_t status;
    uint16_t target;
    uint32_t request;
    uint32_t buffer; /* the handle of the buffer that holds the body, or 0 to copy from `body` */
    uint32_t head_size, body_size;
    uint64_t head, body;
    uint64_t deadline; /* of a call; the runtime brings it forward as policy says */
    uint64_t cookie;   /* comes back in the call's event */
    uint64_t
        origin; /* from the outcome that began the stream; of a CALL, 0 and the runtime's own */
};

enum sure_event_kind {
    SURE_EVENT_REQUEST = 1,
    /*
     * A call has ended, with an HTTP status or -errno. After -ERESTART the callee never saw it: the
     * function holds the steps of its buffer that the body reached, if any, under the same handle,
     * and should submit it once more.
     */
    SURE_EVENT_OUTCOME,
    SURE_EVENT_FOLLOW_UP, /* a request that counts neither against `concurrency` nor `timeout` */
};

/* The `status` of a request, by how its head began. The runtime may have put fields before that. */
enum sure_request_kind { SURE_REQUEST_PLAIN, SURE_REQUEST_EVENT, SURE_REQUEST_CONNECTION };

/* The head follows, then a copied body. */
struct sure_event {
    uint32_t size; /* to the next event */
    uint16_t kind;
    int16_t status;
    uint32_t request;
    uint32_t buffer;
    uint32_t head_size, body_size;
    uint64_t body; /* where the buffer is mapped */
    union {
        uint64_t deadline; /* of a request */
        uint64_t cookie;   /* of an outcome */
    };
    uint64_t origin; /* of an outcome: who answered */
};

static inline bool sure_op_is_call(const struct sure_op *op)
{
    return op->kind == SURE_OP_CALL || op->kind == SURE_OP_FOLLOW_UP;
}

static inline bool sure_op_is_reply(const struct sure_op *op)
{
    return op->kind == SURE_OP_REPLY || op->kind == SURE_OP_REPLY_EARLY;
}

/* The runtime adds an event only while this much room is left. */
#define SURE_MAX_EVENT (100 * SURE_KIB)

struct sure_batch {
    uint64_t ops, events;
    uint32_t op_count;
    uint32_t event_room;
    uint64_t wake_at;       /* 0 to return at once */
    uint32_t hold_requests; /* leave new requests in their rings, and return after a reply */
    uint32_t event_size;    /* set by the runtime */
};

/* What the node tells a function. The runtime writes it and never reads it back. */
struct sure_info {
    uint64_t gate; /* void (*)(struct sure_batch *); with NULL it goes in and straight out */
    struct sure_clock clock;
    uint32_t copy_threshold, copied_quota;
    uint64_t random[2]; /* where AT_RANDOM points; the function fills it in */

    /* From the loader. Stack n is a second view of the nth `stack_size` from the heap's end. */
    uint64_t heap_size;   /* as mapped, which leaves room for copied messages */
    uint64_t heap_budget; /* the part for malloc and stacks */
    uint32_t stack_size, stack_count;

    uint64_t timeout;
    uint32_t max_body;
    uint32_t doorbell_time; /* all that waking others has taken so far; it wraps round */
    uint64_t console;       /* struct sure_console *, or 0 so far */
};

/* In an image's ELF note named SURE_NOTE_NAME. */
#define SURE_NOTE_NAME "SURE"
#define SURE_NOTE_TYPE 1
struct sure_note {
    uint32_t abi_version;
    uint32_t reserved;
    uint64_t entry, syscall_entry;
};

_Static_assert(sizeof(struct sure_op) == 64 && sizeof(struct sure_event) == 48 &&
                   sizeof(struct sure_batch) == 40 && sizeof(struct sure_info) == 96 &&
                   sizeof(struct sure_note) == 24 && SURE_ABI_VERSION == 2,
               "the ABI has changed: give it a new version");
