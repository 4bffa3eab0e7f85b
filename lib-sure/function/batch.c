/* Queues operations for the runtime, and crosses the gate with many of them at once. */
#include "function/library.h"

#include <string.h>

/*
 * A crossing is due after this many times its own cost, within bounds. That includes its doorbells,
 * which are dear when whoever they wake takes our core.
 */
#define PATIENCE_FACTOR 16
#define MIN_PATIENCE (4 * SURE_US)
#define MAX_PATIENCE (1000 * SURE_US)

/* Not all of these can have to wait, so a crossing always leaves room. */
static struct sure_op ops[SURE_MAX_OPS] LARGE_ZEROS;
static uint32_t op_count;
static bool has_unsettled;
static char events[2 * SURE_MAX_EVENT] LARGE_ZEROS __attribute__((aligned(64)));

static uint64_t gate_cost = MAX_PATIENCE, doorbell_cost; /* the least ever, and a moving average */
static uint64_t patience = MAX_PATIENCE;
static uint64_t last_crossing;

/* Not in sure.h: the benchmarks time the gate alone with it. */
__attribute__((visibility("default"))) void sure_gate_cross(void);

void batch_gate(struct sure_batch *batch)
{
    ((void (*)(struct sure_batch *))function_info()->gate)(batch);
}

const void *batch_memory(bool of_events)
{
    return of_events ? (void *)events : ops;
}

void sure_gate_cross(void)
{
    batch_gate(NULL);
}

/* Crosses without room for events. */
static void submit(uint64_t wake_at)
{
    batch_gate(
        &(struct sure_batch){.ops = (uint64_t)ops, .op_count = op_count, .wake_at = wake_at});
}

/* Acts on the finished operations and drops them. None of that may queue another. */
static void settle(void)
{
    uint32_t kept = 0;
    for (struct sure_op *op = ops; op < ops + op_count; op++) {
        if (op->result == SURE_OP_PENDING) {
            ops[kept++] = *op;
        } else if (sure_op_is_call(op)) {
            call_submitted(op);
        } else if (sure_op_is_reply(op) && op->cookie) {
            sure_msg *reply = (sure_msg *)op->cookie;
            reply->buffer = 0;
            message_destroy(reply);
        }
    }
    op_count = kept;
    has_unsettled = false;
}

struct sure_op *batch_add(enum sure_op_kind kind, sure_msg *message)
{
    /* The last is for batch_run. */
    if (op_count == SURE_MAX_OPS - 1) {
        submit(0);
        settle();
    }
    struct sure_op *op = &ops[op_count++];
    *op = (struct sure_op){.kind = kind, .result = SURE_OP_PENDING, .cookie = (uint64_t)message};
    if (message)
        message_describe(message, op);
    return op;
}

void batch_promote(void)
{
    struct sure_op last = ops[op_count - 1];
    memmove(ops + 1, ops, (op_count - 1) * sizeof *ops);
    ops[0] = last;
}

int batch_run(struct sure_op *op)
{
    struct sure_op *queued = &ops[op_count++];
    *queued = *op;
    queued->result = SURE_OP_PENDING;
    while (queued->result == SURE_OP_PENDING)
        submit(SURE_NEVER);
    /* The rest is settled later: this may be inside malloc, printing its last complaint. */
    *op = *queued;
    op_count--;
    has_unsettled = op_count > 0;
    return op->result;
}

void batch_sleep(uint64_t wake_at)
{
    while (function_now() < wake_at)
        submit(wake_at);
    has_unsettled = op_count > 0;
}

static void pass_events_on(size_t size)
{
    const struct sure_event *event;
    for (size_t at = 0; at < size; at += event->size) {
        event = (const struct sure_event *)(events + at);
        if (event->kind == SURE_EVENT_OUTCOME)
            call_prefetch(event);
    }
    for (size_t at = 0; at < size; at += event->size) {
        event = (const struct sure_event *)(events + at);
        if (event->kind == SURE_EVENT_REQUEST)
            fibers_take_request(event);
        else if (event->kind == SURE_EVENT_FOLLOW_UP)
            listen_take_follow_up(event);
        else
            call_ended(event);
    }
}

uint64_t batch_cross(uint64_t wake_at)
{
    /* A call may have failed in an earlier crossing, and its fiber must not wait for this one. */
    if (has_unsettled)
        wake_at = 0;
    struct sure_batch batch = {
        .ops = (uint64_t)ops,
        .op_count = op_count,
        .events = (uint64_t)events,
        .event_room = sizeof events,
        .wake_at = wake_at,
        .hold_requests = message_memory_is_tight(),
    };
    uint64_t began = wake_at ? 0 : function_now();
    const struct sure_info *info = function_info();
    uint32_t doorbell_time = info->doorbell_time;
    batch_gate(&batch);
    last_crossing = function_now();
    if (began)
        gate_cost = sure_min(gate_cost, last_crossing - began);
    doorbell_time = sure_min(info->doorbell_time - doorbell_time, MAX_PATIENCE);
    doorbell_cost = (7 * doorbell_cost + doorbell_time) / 8;
    patience = sure_min(MIN_PATIENCE + PATIENCE_FACTOR * (gate_cost + doorbell_cost), MAX_PATIENCE);
    settle();
    pass_events_on(batch.event_size);
    return last_crossing;
}

bool batch_is_overdue(uint64_t now)
{
    return now - last_crossing > patience;
}

bool batch_is_due(uint64_t now)
{
    return op_count && batch_is_overdue(now);
}
