/*
 * The function-side library's inner interfaces. This code runs with the function's rights and
 * enforces nothing: it may touch the function's memory, and reaches all else through the gate.
 */
#pragma once

#include "abi/gate.h"
#include "sure.h"

#include <stdarg.h>
#include <stdbool.h>
#include <sys/queue.h>

/* For a large array. Behind the small variables, it leaves them on one page: a clone copies less.
 */
#define LARGE_ZEROS __attribute__((section(".bss.large")))

/* What the platform beneath provides; see linux/. */

struct sure_info *function_info(void);
/* The top of the nth fiber's stack, or NULL without memory for it. The first never fails. */
char *function_stack(uint32_t index);
/* Memory for messages, which does not count against the function's own. */
void *function_message_memory(size_t size);
void function_free_message_memory(void *memory, size_t size);
/* In a seed, this returns only in its clones. A platform without snapshots leaves it out. */
void function_offer_snapshot(void);

/* message.c */

LIST_HEAD(message_list, sure_msg);

struct sure_msg {
    union {
        LIST_ENTRY(sure_msg) owned;    /* by a handler */
        STAILQ_ENTRY(sure_msg) queued; /* for a fiber, or in the cache */
    };
    char *data;
    uint32_t size;
    uint32_t capacity;      /* what `size` can reach before the body moves */
    uint32_t buffer;        /* 0 if the body is to be copied */
    uint32_t received_size; /* of the head that it came with, at the start of `bytes` */
    uint32_t headers_size;
    uint32_t block_size;
    char *headers;           /* those set here, which alone go out with it */
    struct decoded *decoded; /* what sure_query and sure_form have returned */
    uint64_t deadline;       /* while it waits for a fiber */
    uint32_t request;
    int16_t status;
    uint8_t kind; /* enum sure_request_kind */
    bool has_owner;
    bool has_grown; /* the body has left `bytes` for message_memory of its own */
    char bytes[] __attribute__((aligned(16)));
};

/* The message that an event brings. Without memory, frees its buffer and returns NULL. */
sure_msg *message_from_event(const struct sure_event *event);
void message_own(sure_msg *message, struct message_list *owner);
/* Ends the program if no handler owns the message: it has been sent or freed before. */
void message_disown(sure_msg *message, const char *use);
/* For a message without an owner. */
void message_destroy(sure_msg *message);
void message_describe(const sure_msg *message, struct sure_op *op);
/* Memory that counts against the quota of copied messages. */
void *message_memory(size_t size);
void message_free_memory(void *memory, size_t size);
bool message_memory_is_tight(void);
/* Moves what fits of the body to new room, and appends `extra`, which may lie in the old. */
int message_move_body(sure_msg *message, size_t capacity, const void *extra, size_t extra_size);
sure_msg *message_vprintf(const char *format, va_list arguments)
    __attribute__((format(printf, 1, 0)));

/* fields.c: fields of any name, unchecked. Names that start with ':' are not HTTP headers */

/* The value that was set, else the one that it came with, else NULL. */
const char *message_field(const sure_msg *message, const char *name);
const char *message_received_field(const sure_msg *message, const char *name);
/* Replaces any that were set under that name. Returns 0, -EMSGSIZE or -ENOMEM. */
int message_set_field(sure_msg *message, const char *name, const char *value);

/* The same, but it comes before all the others. */
int message_lead_with_field(sure_msg *message, const char *name, const char *value);

/* form.c */

void form_free_decoded(struct decoded *list);

/* batch.c: the queue of operations, and the crossing of the gate */

/* Crosses with a batch of the caller's own, and leaves the queue alone. */
void batch_gate(struct sure_batch *batch);
/* Where the operations or the events start. */
const void *batch_memory(bool of_events);
/* The next free operation. `message` is destroyed once a reply has gone. */
struct sure_op *batch_add(enum sure_op_kind kind, sure_msg *message);
/* Moves the one that was added last to the front. */
void batch_promote(void);
/* Runs an operation now, after those queued, without switching fibers. Returns its result. */
int batch_run(struct sure_op *op);
/* Stops the whole instance until then. */
void batch_sleep(uint64_t wake_at);
/* Submits the queue and passes each event on. Waits at most until `wake_at`. Returns the time. */
uint64_t batch_cross(uint64_t wake_at);
/* Whether queued operations have waited long enough to be worth a crossing. */
bool batch_is_due(uint64_t now);
/* The same, even with nothing queued. */
bool batch_is_overdue(uint64_t now);

/* log.c */

/* Once this returns, the text reaches the log even if the instance dies. */
void function_log(const char *text, size_t size);
void function_log_once(bool *logged, const char *line);

/* fibers.c: one fiber for each request that is being handled */

struct fiber {
    void *stack_pointer;
    char *stack_top;
    TAILQ_ENTRY(fiber) entry;
    struct message_list messages;
    LIST_HEAD(, sure_conn) connections;
    sure_msg *message; /* the request to start on */
    uint32_t request;
    uint32_t calls_awaited;
    bool is_asleep, awaits_calls, has_replied, is_for_event;
    uint64_t deadline, wake_at;
};

/* NULL outside a handler. */
extern struct fiber *current_fiber;

_Noreturn void fibers_run(void);
void fibers_take_request(const struct sure_event *event);
/* Switches away until fiber_wake. */
void fiber_wait(void);
void fiber_wake(struct fiber *fiber);
/* Switches away until then, or until fiber_rouse, which leaves any other fiber as it is. */
void fiber_sleep(uint64_t wake_at);
void fiber_rouse(struct fiber *fiber);
void fiber_yield_if_overdue(void);

/* These take over a message without an owner. */
void fibers_reply(uint32_t request, sure_msg *reply, int16_t status_without_reply);
void fiber_reply_early(sure_msg *reply);
/* Starts the timeout afresh, after an early reply. */
void fiber_renew(struct fiber *fiber);

/* call.c */

struct call {
    sure_msg *message;   /* without an owner: the request, and then the reply if there is one */
    struct fiber *fiber; /* on whose request's behalf */
    /* NULL wakes that fiber when it has cause. After a failure, this may queue no operation. */
    void (*ended)(struct call *);
    uint64_t deadline;
    uint64_t origin; /* whom a follow-up is for; of another call, who answered */
    int target, result;
    enum sure_op_kind kind;
    enum { CALL_UNDER_WAY, CALL_ENDED, CALL_FINISHED } stage;
};

/* The function's number, or -errno. One past the last is for a name that the app does not have. */
int call_find_target(const char *name);
/* False, with its result set, if it has failed already. */
bool call_start(struct call *call);
/* Takes the request over, and starts a call that the current fiber waits for. */
void call_begin(struct call *call, int target, sure_msg *request, unsigned timeout_ms);
/* Until all those have ended, or one has brought a stream. */
void call_await(void);
#define CALLS_ON_STACK 16
/* Of a call that has ended: its reply; or NULL, once the request is freed. */
sure_msg *call_take_reply(struct call *call);
/* Like sure_call, but the reply has no owner, and a stream in it is left alone. */
sure_msg *call_and_wait(struct call *call, const char *function, sure_msg *request);
void call_learn_names(char **names, int count);
void call_submitted(const struct sure_op *op);
/* Each call lies on another stack, so on another page: a batch of them is best asked for at once.
 */
void call_prefetch(const struct sure_event *event);
void call_ended(const struct sure_event *event);

/* connect.c and listen.c */

/* If the reply begins a stream, appends the rest of that. Returns 0 or -errno. */
int connection_gather(const struct call *call, sure_msg *reply);
/* If the request asks for a connection, serves or refuses that, and returns true. */
bool listen_serve(const sure_msg *request);
void listen_take_follow_up(const struct sure_event *event);

static inline uint64_t function_now(void)
{
    return sure_clock_read(&function_info()->clock);
}
