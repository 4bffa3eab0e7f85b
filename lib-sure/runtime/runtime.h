/*
 * The runtime's inner interfaces. The runtime is trusted: it may touch the pool and its own memory,
 * and the function's memory only through function_memory. It reads each of the function's words
 * once, runs to completion, and ends the VM when the function breaks the gate's rules.
 */
#pragma once

#include "core/caller.h"
#include "core/sidecar/sidecar.h"
#include "runtime/platform.h"

struct runtime {
    struct sure_port port;
    struct sidecar sidecar;
    struct sure_clock clock;
    uint64_t now;  /* read once for each pass over the rings */
    uint64_t skew; /* the node clock is at least this far ahead of ours */
    bool has_said_ready, serving, stopping, awaits_policy;
    struct sure_info *info;
    struct sure_start policy;
};

extern struct runtime runtime;

/* Adds to a word of the seat. There is one writer, so this needs no locked instruction. */
#define SEAT_ADD(field, amount)                                                                   \
    atomic_store_explicit(&runtime.port.seat->field,                                              \
                          atomic_load_explicit(&runtime.port.seat->field, memory_order_relaxed) + \
                              (amount),                                                           \
                          memory_order_relaxed)

/* gate.c */

/* Where the next event goes. */
struct event_queue {
    char *next;
    size_t room;
};

_Noreturn void runtime_die(const char *why);
void *function_memory(uint64_t address, size_t size);
/*
 * Copies a received message to where the next event goes, and points it at bytes that only this
 * instance can change. Its buffer must have been taken, and its trace kept. Needs SURE_MAX_EVENT.
 */
void event_stage(const struct event_queue *events, struct sure_message *message);
/* Leaves nothing of a staged message where the function could read it, and frees its buffer. */
void event_withdraw(const struct event_queue *events, const struct sure_message *message);
/* Gives the function the staged message, and so its buffer. The caller says what kind of event. */
struct sure_event *event_add(struct event_queue *events, const struct sure_message *message);
/* The message that an operation describes. */
struct sure_message op_message(const struct sure_op *op);

/* agent.c: the line to the agent */

void agent_poll(void);
/* After a flush: if it has been told to stop and has nothing open, takes no more and says so. */
void agent_stop_if_drained(void);
bool agent_tell(enum sure_control_kind kind, const void *body, size_t size);

/* clock.c: times in the pool are on the node clock, and all others on the guest's own */

void clock_set(uint64_t node_now);
/* No message comes from the future, so each one may raise the skew. */
void clock_catch_up(const struct sure_message *message);
uint64_t clock_to_node(uint64_t time);
/* A time that has passed becomes now. */
uint64_t clock_from_node(uint64_t time);

/* buffers.c: which buffers the function holds */

int buffer_allocate(struct sure_op *op);
void buffer_free(uint32_t handle);
struct pool_span buffer_held(uint32_t handle, size_t size);
bool buffer_fits_quota(struct pool_span buffer);
/* Whether, with it, no more than a quota is on offer there. */
bool buffer_fits_link(struct pool_span buffer, const struct sure_link *link);
/* Too much that it has passed on is still untaken. No doorbell tells when that ends, so refuse. */
bool buffer_would_be_hoarded(struct pool_span buffer);
/* Hands a buffer that this member owns to the function. Returns its address. */
uint64_t buffer_give(struct pool_span buffer, size_t size);
/* Where the runtime can read a buffer that this member owns. */
const char *buffer_bytes(struct pool_span buffer, size_t size);
/* Takes a buffer from the function, now that it has been sent. */
void buffer_revoke(struct pool_span buffer);

/* tracing.c */

struct kept_trace {
    struct kept_trace *next;
    uint16_t size;
    struct sure_trace trace;
};

/* For a request that is no follow-up, which then points to the copy. */
struct kept_trace *tracing_keep(struct sure_message *request);
void tracing_drop(struct kept_trace *place);
/* Gives a call the next hop of a trace, which lasts until this is called again. */
void tracing_continue(const struct kept_trace *parent, struct sure_message *call);
/* Writes the headers that show a trace to the function. Returns their size. */
size_t tracing_write_fields(char *head, const struct sure_trace *trace);

/* callee.c: requests to this function. Operations return SURE_OP_PENDING, 0 or -errno. */

struct request {
    struct inbound *inbound;  /* NULL once the caller has gone */
    struct kept_trace *trace; /* or NULL */
    uint64_t call, deadline;
    uint64_t taken, began; /* a stream begins afresh with each renewal */
    uint32_t hops;
    bool open, is_follow_up, has_replied;
    bool is_watched; /* not a follow-up, nor one whose reply only waits for room in the ring */
    TAILQ_ENTRY(request) entry;
};

void callee_link_up(const struct sure_control *up);
void callee_link_down(uint32_t cell);
/* Tells the agent of the links that have closed. */
void callee_tidy(void);
void callee_collect(struct event_queue *events, bool hold_requests);
void callee_renew(struct request *request);
int callee_reply(struct sure_op *op);
struct request *callee_request(uint32_t handle);
bool callee_has_served(void);
bool callee_is_idle(void);
uint32_t callee_open_count(void); /* bar follow-ups */
/* When the oldest request began that is still being handled, or 0. */
uint64_t callee_busy_since(void);
/* The steps of replies that their callers have yet to take. */
uint32_t callee_count_offers(void);

/* calls.c: calls from this function */

void calls_start(void);
void calls_link_up(const struct sure_control *up);
void calls_hear(enum sure_control_kind kind, const struct sure_control *control);
int calls_submit(struct sure_op *op);
void calls_collect(struct event_queue *events);
uint64_t calls_next_deadline(void);

/* topics.c */

const char *topics_table(void);
void topics_add(const char *more, size_t size);
void topics_copy_out(const struct sure_op *op);
/* A call's topic, or NULL if it is no event. */
const char *topics_of(const struct sure_message *call);

/* idle.c */

/* Called after each pass that found nothing. Spins or sleeps a little, at most until `wake_at`. */
void idle_wait(uint64_t wake_at, uint32_t batch_size);
/* Called when there is work again. */
void idle_end(void);
/* Whether it is spinning, which it goes on doing only while its peers run on other cores. */
bool idle_has_core(void);
