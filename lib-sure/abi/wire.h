/*
 * What lies in a domain's pool. Every member of the domain can write all of it, so it holds
 * offsets and never pointers or geometry, and a reader copies, checks, then uses the copy.
 *
 *   cell 0       the agent's seat, then one ownership word per step, and those of rate limits
 *   cells 1...   each a member's seat, tallies, console and rings to the agent, or a link's rings
 *   steps        the bodies that are too large to copy
 */
#pragma once

#include "abi/bounds.h"
#include "abi/console.h"
#include "abi/tally.h"
#include "abi/trace.h"

#include <stdalign.h>
#include <stdatomic.h>
#include <stdint.h>

#define SURE_PAGE 4096UL
#define SURE_POOL_SIZE (CONFIG_SURE_POOL_GIB * SURE_GIB)
#define SURE_RING_SIZE (256 * SURE_KIB)
#define SURE_CELL_SIZE                                                               \
    (SURE_PAGE + 2 * SURE_RING_SIZE + SURE_MAX_TARGETS * sizeof(struct sure_tally) + \
     SURE_CONSOLE_SIZE)
#define SURE_STEPS_OFFSET (SURE_POOL_SIZE / 4)
#define SURE_CELLS (SURE_STEPS_OFFSET / SURE_CELL_SIZE)
#define SURE_STEP (2 * SURE_MIB)
#define SURE_STEPS ((SURE_POOL_SIZE - SURE_STEPS_OFFSET) / SURE_STEP)

#define SURE_AGENT_SEAT 0
#define SURE_AGENT_ID 1 /* other members count up from here and never repeat */

/* Two cache lines, since processors fetch them in pairs. */
#define SURE_APART alignas(128)

struct sure_ring_indexes {
    SURE_APART _Atomic uint64_t written;
    _Atomic uint32_t wants_room;
    _Atomic uint32_t frames; /* how many were ever written; only a measure of load */
    SURE_APART _Atomic uint64_t consumed;
};

struct sure_counters {
    _Atomic uint64_t requests, calls, errors, bytes_in, bytes_out;
};

/* What a runtime has done, from which the agent works out its capacity. Follow-ups do not count. */
struct sure_load {
    _Atomic uint32_t open;
    _Atomic uint32_t done;
    _Atomic uint64_t open_time; /* of the requests that are done */
    _Atomic uint64_t run_time;  /* in which it could not have taken a request */
    _Atomic uint64_t wait_time; /* the rest, times the requests that were open */
};

/* What the agent has worked out about an instance, for its callers. */
struct sure_advice {
    _Atomic uint64_t cost;        /* 1 / capacity: how much later each request makes the next end */
    _Atomic uint32_t crowded_at;  /* a queue that calls for another instance; 0 if none does */
    _Atomic uint32_t refuse_from; /* a queue at which `cost` is sure enough to refuse by; or 0 */
};

/* Written by the kernel, whose offsets are in platform/vm/kernel.S. */
struct sure_fault {
    uint64_t happened, vector, error_code, instruction, address;
};

struct sure_seat {
    struct sure_fault fault;
    char last_words[88]; /* why the runtime ended its own VM */
    /* 0 while awake, else a number that is new for each sleep. See core/link.h. */
    SURE_APART _Atomic uint32_t sleep;
    _Atomic uint64_t wall_offset; /* the agent's seat only: wall clock minus node clock */
    _Atomic uint32_t introduced;  /* QEMU has had this seat's doorbell; its firmware waits for it */
    /* When the oldest work began that is still unfinished, or 0. The agent's watchdog reads it. */
    SURE_APART _Atomic uint64_t busy_since;
    _Atomic uint32_t has_served; /* the function has been given a request */
    struct sure_counters counters;
    SURE_APART struct sure_load load;
    SURE_APART struct sure_advice advice;
};

/* Each writes the ring of its number. The agent is the caller on a seat's link. */
enum link_end { LINK_CALLER, LINK_CALLEE };

struct sure_cell {
    struct sure_seat seat; /* unused in a link's cell */
    struct sure_ring_indexes indexes[2];
    SURE_APART _Atomic uint64_t tallies_used[SURE_MAX_TARGETS / 64]; /* a bit for each */
    alignas(SURE_PAGE) char rings[2][SURE_RING_SIZE];
    struct sure_tally tallies[SURE_MAX_TARGETS];    /* a seat's; only those in use take memory */
    alignas(SURE_PAGE) struct sure_console console; /* a seat's */
};

/* One message in a ring. Its trace and head follow, then its body unless that is in a buffer. */
struct sure_record {
    uint32_t frame; /* the ring's own */
    int16_t status; /* a reply's HTTP status or -errno; between agent and member, a kind */
    uint16_t hops;
    uint16_t trace_size, head_size;
    uint32_t body_size;
    uint64_t call;     /* the caller's name for the call, which its reply repeats */
    uint64_t sent;     /* node clock: the host's CLOCK_MONOTONIC */
    uint64_t deadline; /* node clock */
    uint32_t buffer;   /* 1 + its first step, or 0 */
    uint32_t origin;   /* to and from the gateway: its own link beyond; see core/caller.h */
};

#define SURE_MAX_COPIED (64 * SURE_KIB)
#define SURE_MAX_RECORD \
    (sizeof(struct sure_record) + TRACE_MAX_SIZE + SURE_MAX_HEAD + SURE_MAX_COPIED)

/* Between the agent and a member. The body is a struct sure_control unless it says otherwise. */
enum sure_control_kind {
    SURE_CONTROL_START = 1, /* first to an instance; the body is a struct sure_start */
    SURE_CONTROL_GO,        /* answers READY, and so tells the time; no body */
    SURE_CONTROL_LINK_UP,   /* cell, peer, peer_seat, target, parent */
    SURE_CONTROL_LINK_DOWN, /* cell, target; its peer has gone */
    SURE_CONTROL_DRAIN,     /* cell, target; send no new request there */
    SURE_CONTROL_REFUSED, /* target, parent, error, until; with no error, use the links you have */
    SURE_CONTROL_POLICY,  /* target, policy */
    SURE_CONTROL_PAUSE,   /* calls wait, as a policy is on its way; no body */
    SURE_CONTROL_RESUME,  /* no body */
    SURE_CONTROL_STOP,    /* say DRAINED once no request is open; no body */
    SURE_CONTROL_SETTING, /* before GO; the body is a struct sure_setting */
    SURE_CONTROL_SUBSCRIBERS, /* before GO; the body is more of the table of abi/topic.h */

    SURE_CONTROL_READY,   /* to the agent from here on */
    SURE_CONTROL_CONNECT, /* target, parent; it has no link, or only crowded ones */
    SURE_CONTROL_CLOSED,  /* cell; answers LINK_DOWN */
    SURE_CONTROL_BROKEN,  /* cell; its peer wrote nonsense */
    SURE_CONTROL_DENIED,  /* target; the first call to it that policy refused */
    SURE_CONTROL_DRAINED, /* all its replies have gone, and it takes no more requests */
    SURE_CONTROL_LOG,     /* the body is what the function printed; then see its console */
    SURE_CONTROL_ENTRY,   /* the body is a struct sure_entry */
};

#define SURE_INBOUND UINT32_MAX /* as a target: this end of the link is the callee */

/* See core/gcra.h. A cost of 0 is no limit. */
struct sure_rate {
    uint64_t cost, burst;
};

struct sure_policy {
    uint64_t timeout;
    uint32_t max_body;
    int32_t refusal; /* 0 if this member may call it */
    /* Where the gateway sees to these, they are 0. */
    struct sure_rate rate;
    uint32_t rate_word;
    uint32_t entry_uses;
};

struct sure_control {
    uint32_t cell, peer, peer_seat, target;
    int32_t error;
    uint32_t service; /* for a callee: whom the calls are for */
    uint32_t parent;  /* for a link of follow-ups (abi/stream.h): the cell of that of requests */
    uint32_t account; /* for the gateway as a callee: see lib-host/contract/board.h */
    uint64_t until;
    struct sure_policy policy;
};

struct sure_start {
    uint32_t id, concurrency;
    uint32_t self, target_count;
    uint64_t random;
    struct sure_policy targets[SURE_MAX_TARGETS]; /* sent up to the count */
};

struct sure_setting {
    uint32_t filter;              /* its place in the chain */
    char texts[SURE_MAX_SETTING]; /* sent up to the last NUL */
};

#define SURE_RATE_LINES (SURE_RING_SIZE / 64)

struct sure_rate_words {
    _Atomic uint64_t lines[SURE_RATE_LINES][8];
};

_Static_assert((SURE_POOL_SIZE & (SURE_POOL_SIZE - 1)) == 0, "ivshmem needs a power of two");
_Static_assert(sizeof(struct sure_cell) == SURE_CELL_SIZE, "a cell's header fills one page");
_Static_assert(SURE_CONTROL_READY == 13 && SURE_CONTROL_ENTRY == 20,
               "Unikraft images hold these numbers: add new kinds at the end");
_Static_assert(sizeof(struct sure_record) == 48, "a body of 64 bytes fits in two cache lines");
_Static_assert(SURE_STEPS * sizeof(uint64_t) <= SURE_RING_SIZE, "the words fit in cell 0");
_Static_assert(2 * SURE_MAX_RECORD < SURE_RING_SIZE, "an empty ring takes any record");
_Static_assert(CONFIG_SURE_COPY_THRESHOLD <= SURE_MAX_COPIED, "a copied body fits in a record");

static inline struct sure_cell *sure_cell_at(char *pool, uint32_t cell)
{
    return (struct sure_cell *)(pool + cell * SURE_CELL_SIZE);
}

static inline struct sure_rate_words *sure_pool_rate_words(char *pool)
{
    return (struct sure_rate_words *)sure_cell_at(pool, SURE_AGENT_SEAT)->rings[1];
}

/* Each has a cache line to itself for as long as there are enough. */
static inline _Atomic uint64_t *sure_rate_word(struct sure_rate_words *words, uint32_t number)
{
    return &words->lines[number % SURE_RATE_LINES][number / SURE_RATE_LINES % 8];
}
