/*
 * What crosses a link: a greeting each way, then frames. Numbers are little-endian. The gateway
 * that dialled asks, and the other answers each request with exactly one FRAME_REPLY.
 */
#pragma once

#include "abi/bounds.h"
#include "abi/trace.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#define LINK_VERSION 1

/* Always inside TLS, in one record. Every version begins with `version`. */
struct greeting {
    uint32_t version, encrypts;
    uint64_t life; /* random, and new each time that a gateway starts */
    char from[SURE_MAX_NAME + 1], to[SURE_MAX_NAME + 1];
};

enum frame_kind {
    FRAME_REQUEST = 1, /* these four are messages */
    FRAME_FOLLOW_UP,
    FRAME_QUESTION, /* for the far agent */
    FRAME_REPLY,
    FRAME_GO,      /* there is room for all of this call's large body */
    FRAME_DATA,    /* the next part of it */
    FRAME_RECEIPT, /* for as many bytes of FRAME_DATA as `call` says */
    FRAME_CANCEL,
    FRAME_HEARTBEAT,
};

struct frame_header {
    uint32_t size; /* of what follows */
    uint32_t kind;
    uint64_t call; /* never used twice on a link */
};

/* A message has these, then its name, trace and head, and its body unless that is large. */
struct frame_fields {
    uint64_t time;    /* nanoseconds left; in a reply, until the rate limit lets one through */
    uint64_t version; /* with the name, whom a request is for */
    uint32_t service, origin; /* who replied, and whom a follow-up is for: the far side's numbers */
    uint32_t body_size;
    int16_t status; /* -ERESTART: no function saw the request */
    uint16_t hops;
    uint16_t name_size, trace_size, head_size;
    uint16_t flow; /* unless 0, it is an event, which starts after earlier ones with this number */
};

#define FRAME_MAX_NAME (2 * SURE_MAX_NAME + 1) /* APP/FUNCTION */
#define FRAME_MAX_BODY (64 * SURE_KIB)         /* more is large */
#define FRAME_MAX_SIZE                                                                             \
    (sizeof(struct frame_header) + sizeof(struct frame_fields) + FRAME_MAX_NAME + TRACE_MAX_SIZE + \
     SURE_MAX_HEAD + FRAME_MAX_BODY)

_Static_assert(sizeof(struct greeting) == 144 && sizeof(struct frame_header) == 16 &&
                   sizeof(struct frame_fields) == 40 && TRACE_MIN_SIZE == 34 &&
                   FRAME_MAX_SIZE == 99033,
               "a change to the format needs a new LINK_VERSION");

struct frame {
    struct frame_header header;
    struct frame_fields fields; /* the rest is a message's */
    const char *name, *trace, *head, *body;
};

static inline bool frame_is_large(const struct frame *frame)
{
    return frame->fields.body_size > FRAME_MAX_BODY;
}

/*
 * Returns the length of the first frame, into which `frame` then points; 0 if more bytes are
 * needed; or -EPROTO. Of FRAME_DATA it takes the header alone.
 */
ssize_t frame_parse(struct frame *frame, const char *bytes, size_t size);

/* Whether the fields of a message are within their limits. */
bool frame_is_valid(const struct frame *frame);
/* These two work out a message's `header.size`, and leave out the bytes of FRAME_DATA. */
size_t frame_length(const struct frame *frame);
void frame_write(char *out, const struct frame *frame);
