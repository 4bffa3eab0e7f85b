/* One crossing of the gate: run the function's operations, gather its events, wait if need be. */
#include "runtime/runtime.h"

_Static_assert(sizeof(struct sure_event) + SURE_MAX_RECORD + 128 <= SURE_MAX_EVENT,
               "any record fits in an event, with its trace as text");

struct runtime runtime;

/* A batch, as it goes. */
struct crossing {
    volatile struct sure_op *ops, *ops_end; /* from the first that is pending */
    struct event_queue events;
    bool answered, holds_requests;
    uint64_t wake_at;
};

void runtime_die(const char *why)
{
    char *words = runtime.port.seat->last_words;
    for (size_t i = 0; why[i] && i < sizeof runtime.port.seat->last_words; i++)
        words[i] = why[i];
    platform_halt();
}

void *function_memory(uint64_t address, size_t size)
{
    if (size && !platform_is_function_memory(address, size))
        runtime_die("it passed the gate an address outside its own memory");
    return (void *)address;
}

struct sure_message op_message(const struct sure_op *op)
{
    if (op->head_size > SURE_MAX_HEAD ||
        (!op->buffer && op->body_size > CONFIG_SURE_COPY_THRESHOLD))
        runtime_die("it passed the gate a message that is too large to copy");
    struct pool_span buffer =
        op->buffer ? buffer_held(op->buffer, op->body_size) : (struct pool_span){0, 0};
    return (struct sure_message){
        .sent = clock_to_node(runtime.now),
        .head = function_memory(op->head, op->head_size),
        .head_size = op->head_size,
        .body = op->buffer ? buffer_bytes(buffer, op->body_size)
                           : function_memory(op->body, op->body_size),
        .body_size = op->body_size,
        .buffer = buffer,
    };
}

void event_stage(const struct event_queue *events, struct sure_message *message)
{
    char *head = events->next + sizeof(struct sure_event);
    /* First, so that they hide any that the caller has set. */
    size_t size = message->trace_size ? tracing_write_fields(head, message->trace) : 0;
    if (message->head_size)
        __builtin_memcpy(head + size, message->head, message->head_size);
    message->head = head;
    message->head_size += size;
    if (message->buffer.count)
        message->body = buffer_bytes(message->buffer, message->body_size);
    else if (message->body_size)
        message->body =
            __builtin_memcpy(head + message->head_size, message->body, message->body_size);
}

static size_t staged_size(const struct sure_message *message)
{
    return message->head_size + (message->buffer.count ? 0 : (size_t)message->body_size);
}

void event_withdraw(const struct event_queue *events, const struct sure_message *message)
{
    __builtin_memset(events->next + sizeof(struct sure_event), 0, staged_size(message));
    pool_release(&runtime.port.pool, message->buffer);
}

struct sure_event *event_add(struct event_queue *events, const struct sure_message *message)
{
    uint32_t size = (sizeof(struct sure_event) + staged_size(message) + 7) & ~7UL;
    struct sure_event *event = (struct sure_event *)events->next;
    *event = (struct sure_event){
        .size = size,
        .status = (int16_t)message->status,
        .head_size = message->head_size,
        .body_size = message->body_size,
    };
    if (message->buffer.count) {
        event->buffer = message->buffer.first + 1;
        event->body = buffer_give(message->buffer, message->body_size);
    }
    events->next += size;
    events->room -= size;
    return event;
}

/* The console comes only now, so that a function which prints nothing pays for no pages. */
static int log_text(uint64_t text, size_t size)
{
    static bool has_console;
    if (size > SURE_MAX_LOG)
        runtime_die("it passed the gate too much log text at once");
    if (!agent_tell(SURE_CONTROL_LOG, function_memory(text, size), size))
        return SURE_OP_PENDING;
    if (!has_console)
        runtime.info->console =
            platform_show_console((char *)&runtime.sidecar.cell->console - runtime.port.pool.base);
    has_console = true;
    return 0;
}

static int run_op(struct sure_op *op)
{
    switch (op->kind) {
    case SURE_OP_CALL:
    case SURE_OP_FOLLOW_UP:
        return calls_submit(op);
    case SURE_OP_REPLY:
    case SURE_OP_REPLY_EARLY:
        return callee_reply(op);
    case SURE_OP_RENEW:
        callee_renew(callee_request(op->request));
        return 0;
    case SURE_OP_SUBSCRIBERS:
        topics_copy_out(op);
        return 0;
    case SURE_OP_ALLOC:
        return buffer_allocate(op);
    case SURE_OP_FREE:
        buffer_free(op->buffer);
        return 0;
    case SURE_OP_LOG:
        return log_text(op->body, op->body_size);
    case SURE_OP_READY:
        runtime.has_said_ready = true;
        return agent_tell(SURE_CONTROL_READY, NULL, 0) ? 0 : SURE_OP_PENDING;
    case SURE_OP_EXIT:
        port_flush(&runtime.port);
        runtime_die("it exited");
    default:
        runtime_die("it passed the gate an unknown operation");
    }
}

static void run_ops(struct crossing *crossing)
{
    volatile struct sure_op *first_pending = crossing->ops_end;
    for (volatile struct sure_op *slot = crossing->ops; slot < crossing->ops_end; slot++) {
        if (slot->result != SURE_OP_PENDING)
            continue;
        struct sure_op op = *slot;
        int result = run_op(&op);

        slot->result = (int16_t)result;
        if (sure_op_is_call(&op)) {
            slot->deadline = op.deadline;
            slot->origin = op.origin;
        } else if (op.kind == SURE_OP_ALLOC) {
            slot->buffer = op.buffer;
            slot->body = op.body;
        }
        if (result != SURE_OP_PENDING) {
            crossing->answered |= result || op.kind == SURE_OP_ALLOC || op.kind == SURE_OP_LOG ||
                                  op.kind == SURE_OP_SUBSCRIBERS;
            /* With this reply's memory back, the function may want requests again. */
            crossing->answered |= crossing->holds_requests && sure_op_is_reply(&op);
            continue;
        }
        if (slot < first_pending)
            first_pending = slot;
        if (sure_op_is_call(&op) || sure_op_is_reply(&op))
            crossing->wake_at = sure_min(crossing->wake_at, op.deadline);
    }
    crossing->ops = first_pending;
}

/*
 * For the watchdog. With no request open, a function is still busy whenever it is not waiting for
 * one, so crossings that take none buy it no time.
 */
static void report_progress(bool takes_requests, bool is_waiting)
{
    static uint64_t last_available;
    if (takes_requests || (!last_available && runtime.has_said_ready))
        last_available = runtime.now;
    uint64_t since = callee_busy_since();
    if (!since && !(takes_requests && is_waiting))
        since = last_available;
    struct sure_seat *seat = runtime.port.seat;
    atomic_store_explicit(&seat->busy_since, since ? clock_to_node(since) : 0,
                          memory_order_relaxed);
    atomic_store_explicit(&seat->has_served, callee_has_served(), memory_order_relaxed);
}

static void read_clock(bool was_occupied)
{
    uint64_t before = runtime.now;
    runtime.now = sure_clock_read(&runtime.clock);
    uint32_t open = callee_open_count();
    if (open && was_occupied)
        SEAT_ADD(load.run_time, runtime.now - before);
    else if (open)
        SEAT_ADD(load.wait_time, open * (runtime.now - before));
}

void runtime_gate(uint64_t address)
{
    if (!address)
        return;
    volatile struct sure_batch *shared = function_memory(address, sizeof *shared);
    struct sure_batch batch = *shared;
    if (batch.op_count > SURE_MAX_OPS)
        runtime_die("it passed the gate too many operations");

    struct crossing crossing = {
        .ops = function_memory(batch.ops, batch.op_count * sizeof(struct sure_op)),
        .events = {function_memory(batch.events, batch.event_room), batch.event_room},
        .holds_requests = batch.hold_requests,
    };
    crossing.ops_end = crossing.ops + batch.op_count;
    bool collect = batch.event_room >= SURE_MAX_EVENT;
    bool takes_requests = collect && !batch.hold_requests;

    for (bool has_waited = false;; has_waited = true) {
        read_clock(!has_waited || !takes_requests);
        crossing.wake_at = batch.wake_at;
        agent_poll();
        run_ops(&crossing);
        port_flush(&runtime.port); /* the peers start on it while we look for events */
        if (collect) {
            calls_collect(&crossing.events);
            if (runtime.serving)
                callee_collect(&crossing.events, batch.hold_requests);
            crossing.wake_at = sure_min(crossing.wake_at, calls_next_deadline());
            /* A message sent just now may have withdrawn a wish for room, so no sleep yet. */
            if (runtime.port.unflushed)
                idle_end();
            port_flush(&runtime.port); /* from here on, the function has seen its new requests */
            agent_stop_if_drained();
        }
        if (crossing.answered || crossing.events.room < batch.event_room ||
            runtime.now >= batch.wake_at)
            break;
        report_progress(takes_requests, true);
        idle_wait(crossing.wake_at, batch.op_count);
    }
    idle_end();

    report_progress(takes_requests, false);
    shared->event_size = batch.event_room - crossing.events.room;
}
