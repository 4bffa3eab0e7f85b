/* The gate of abi/gate.h: operations become writes to sockets, and what is read becomes events. */
#include "function/library.h"
#include "process.h"

#include <errno.h>
#include <stdio.h>

static struct sure_batch *open_batch;

void gate_add_event(struct sure_event event, const char *head, size_t head_size, const char *body,
                    size_t body_size)
{
    event.head_size = head_size;
    event.body_size = body_size;
    if (event.buffer) {
        buffer_hold(event.buffer);
        event.body = (uint64_t)body;
        body_size = 0;
    }
    event.size = sure_round_up(sizeof event + head_size + body_size, _Alignof(struct sure_event));
    if (event.size > SURE_MAX_EVENT)
        errx(1, "a message of %zu bytes is too large for the baseline", body_size);
    char *out = (char *)open_batch->events + open_batch->event_size;
    out = mempcpy(out, &event, sizeof event);
    if (head_size)
        memcpy(out, head, head_size);
    if (body_size)
        memcpy(out + head_size, body, body_size);
    open_batch->event_size += event.size;
}

static int call(const struct sure_op *op)
{
    if (op->target == BROKER_TARGET) {
        broker_publish(op);
        return 0;
    }
    if (op->target >= transport_target_count())
        return op->target == transport_target_count() ? storage_call(op) : -ENOENT;
    transport_call(op);
    return 0;
}

static int run(struct sure_op *op)
{
    switch (op->kind) {
    case SURE_OP_CALL:
    case SURE_OP_FOLLOW_UP:
        return call(op);
    case SURE_OP_REPLY:
    case SURE_OP_REPLY_EARLY:
        op->request >= BROKER_FIRST_REQUEST ? broker_reply(op) : transport_reply(op);
        return 0;
    case SURE_OP_SUBSCRIBERS:
        broker_describe_subscribers((char *)op->body);
        return 0;
    case SURE_OP_ALLOC:
        op->buffer = buffer_take(op->body_size);
        op->body = (uint64_t)memset(buffer_data(op->buffer), 0, op->body_size);
        return 0;
    case SURE_OP_FREE:
        buffer_release(op->buffer);
        return 0;
    case SURE_OP_LOG:
        fwrite((const char *)op->body, 1, op->body_size, stderr);
        return 0;
    case SURE_OP_READY: /* not sooner, as a library's own constructors must have run */
        transport_start();
        return 0;
    case SURE_OP_RENEW:
        return 0;
    default:
        errx(1, "the baseline has no operation %u", op->kind);
    }
}

static int milliseconds_until(uint64_t wake_at)
{
    if (wake_at == SURE_NEVER)
        return -1;
    uint64_t now = function_now();
    return wake_at > now ? (wake_at - now) / SURE_MS + 1 : 0;
}

void gate_cross(struct sure_batch *batch)
{
    bool failed = false;
    struct sure_op *ops = (struct sure_op *)batch->ops;
    for (struct sure_op *op = ops; op < ops + batch->op_count; op++) {
        if (op->result == SURE_OP_PENDING)
            op->result = run(op);
        failed |= op->result != 0;
    }
    storage_flush();
    broker_flush();

    /* While the function still has work, looking for more would be a wasted system call. */
    batch->event_size = 0;
    if (failed || !batch->wake_at || !batch->event_room)
        return;
    open_batch = batch;
    if (!storage_step() && !broker_step())
        transport_wait(milliseconds_until(batch->wake_at));
    while (batch->event_room - batch->event_size >= SURE_MAX_EVENT &&
           (storage_step() || broker_step() || transport_step()))
        continue;
}
