#include "core/link.h"

#include <string.h>

void link_open(struct sure_link *link, struct sure_port *port, const struct sure_control *up,
               enum link_end end)
{
    struct sure_cell *cell = sure_cell_at(port->pool.base, up->cell);
    *link = (struct sure_link){
        .port = port,
        .out = {.indexes = &cell->indexes[end], .data = cell->rings[end], .lap = RING_FIRST_LAP},
        .in = {.indexes = &cell->indexes[!end], .data = cell->rings[!end]},
        .far_seat = &sure_cell_at(port->pool.base, up->peer_seat)->seat,
        .cell = up->cell,
        .peer = up->peer,
        .peer_seat = up->peer_seat,
    };
}

void link_close(struct sure_link *link)
{
    /* Leaves nothing that a later flush would write into the cell. */
    port_flush(link->port);
    pool_sweep_offers(&link->port->pool, link->cell);
}

static void note_unflushed(struct sure_link *link)
{
    if (link->wrote || link->read)
        return;
    link->next_unflushed = link->port->unflushed;
    link->port->unflushed = link;
}

static uint32_t offer_name(const struct sure_link *link, uint64_t frame_end)
{
    return pool_offer_name(link->cell, frame_end / RING_ALIGN);
}

static size_t record_size(const struct sure_message *message)
{
    return sizeof(struct sure_record) + message->trace_size + message->head_size +
           (message->buffer.count ? 0 : message->body_size);
}

static char *reserve(struct sure_link *link, size_t size)
{
    char *frame = link->port->flushes < link->full_until ? NULL : ring_reserve(&link->out, size);
    if (!frame)
        link->full_until = link->port->flushes + 1;
    return frame;
}

bool link_has_room(struct sure_link *link, const struct sure_message *message)
{
    struct ring_writer *ring = &link->out;
    uint64_t position = ring->position;
    size_t size = ring_frame_size(record_size(message));
    if (link->port->flushes >= link->full_until && position % SURE_RING_SIZE + size <= ring->lap &&
        ring_has_room(ring, size))
        return true;
    if (!reserve(link, size))
        return false;
    /* Nothing has been published, so the frame can be taken back. */
    ring->position = position;
    ring->frames--;
    return true;
}

bool link_send(struct sure_link *link, const struct sure_message *message)
{
    struct pool_span buffer = message->buffer;
    size_t copied = buffer.count ? 0 : message->body_size;
    char *frame = reserve(link, record_size(message));
    if (!frame)
        return false;

    if (buffer.count) {
        uint32_t needed = pool_steps(message->body_size);
        pool_release(&link->port->pool,
                     (struct pool_span){buffer.first + needed, buffer.count - needed});
        buffer.count = needed;
        pool_offer(&link->port->pool, buffer, offer_name(link, link->out.position));
    }
    struct sure_record *record = (struct sure_record *)frame;
    record->status = (int16_t)message->status;
    record->hops = message->hops;
    record->trace_size = message->trace_size;
    record->head_size = message->head_size;
    record->body_size = message->body_size;
    record->call = message->call;
    record->sent = message->sent;
    record->deadline = message->deadline;
    record->origin = message->origin >> 32;
    record->buffer = buffer.count ? buffer.first + 1 : 0;
    char *head = (char *)(record + 1) + message->trace_size;
    if (message->trace_size)
        memcpy(record + 1, message->trace, message->trace_size);
    if (message->head_size)
        memcpy(head, message->head, message->head_size);
    if (copied)
        memcpy(head + message->head_size, message->body, copied);

    note_unflushed(link);
    link->wrote = true;
    return true;
}

bool link_tell(struct sure_link *link, enum sure_control_kind kind, const void *body, size_t size,
               uint64_t now)
{
    struct sure_message message = {.status = kind, .body = body, .body_size = size, .sent = now};
    return link_send(link, &message);
}

int link_peek(struct sure_link *link, struct sure_message *message)
{
    const char *frame;
    long frame_size = ring_peek(&link->in, &frame);
    if (frame_size <= 0)
        return (int)frame_size;

    struct sure_record record = *(const volatile struct sure_record *)frame;
    size_t copied = record.buffer ? 0 : record.body_size;
    uint32_t steps = record.buffer ? pool_steps(record.body_size) : 0;
    size_t head_at = sizeof record + record.trace_size;
    if (record.head_size > SURE_MAX_HEAD || record.body_size > SURE_MAX_BODY ||
        copied > SURE_MAX_COPIED || head_at + record.head_size + copied > (size_t)frame_size)
        return -EPROTO;
    if (record.trace_size &&
        (record.trace_size < TRACE_MIN_SIZE || record.trace_size > TRACE_MAX_SIZE))
        return -EPROTO;
    if (record.buffer && (!steps || record.buffer - 1 > SURE_STEPS - steps))
        return -EPROTO;

    *message = (struct sure_message){
        .call = record.call,
        .sent = record.sent,
        .deadline = record.deadline,
        .head = frame + head_at,
        .body = frame + head_at + record.head_size,
        .trace = (const struct sure_trace *)(frame + sizeof record),
        .trace_size = record.trace_size,
        .head_size = record.head_size,
        .body_size = record.body_size,
        .buffer = {steps ? record.buffer - 1 : 0, steps},
        .status = record.status,
        .hops = record.hops,
        .origin = (uint64_t)record.origin << 32,
    };
    link->peeked = frame_size;
    return 1;
}

bool link_take(struct sure_link *link, const struct sure_message *message)
{
    return !message->buffer.count || pool_take(&link->port->pool, message->buffer, link->peer,
                                               offer_name(link, link->in.position + link->peeked));
}

bool link_withdraw(struct sure_link *link, struct pool_span buffer, uint64_t frame_end)
{
    struct sure_pool *pool = &link->port->pool;
    return pool_take(pool, buffer, pool->self, offer_name(link, frame_end));
}

void link_consume(struct sure_link *link)
{
    ring_skip(&link->in, link->peeked);
    note_unflushed(link);
    link->read = true;
}

void link_discard(struct sure_link *link, const struct sure_message *message)
{
    if (link_take(link, message))
        pool_release(&link->port->pool, message->buffer);
    link_consume(link);
}

static void wake_peer(struct sure_link *link)
{
    if (!link->wrote && !atomic_load_explicit(&link->in.indexes->wants_room, memory_order_relaxed))
        return;
    uint32_t sleep = atomic_load_explicit(&link->far_seat->sleep, memory_order_relaxed);
    if (sleep && sleep != link->rung) {
        link->rung = sleep;
        link->port->ring_doorbell(link);
    }
}

void port_flush(struct sure_port *port)
{
    port->flushes++;
    if (!port->unflushed)
        return;
    /* First, or a request that a dying member has passed on would look unread, and go again. */
    for (struct sure_link *link = port->unflushed; link; link = link->next_unflushed)
        if (link->read)
            ring_release(&link->in);
    for (struct sure_link *link = port->unflushed; link; link = link->next_unflushed)
        if (link->wrote)
            ring_publish(&link->out);
    atomic_thread_fence(memory_order_seq_cst); /* pairs with port_arm */
    for (struct sure_link *link = port->unflushed; link; link = link->next_unflushed) {
        wake_peer(link);
        link->wrote = link->read = false;
    }
    port->unflushed = NULL;
}

void port_arm(struct sure_port *port)
{
    port->sleeps += 2;
    atomic_store_explicit(&port->seat->sleep, port->sleeps | 1, memory_order_relaxed);
    atomic_thread_fence(memory_order_seq_cst); /* pairs with port_flush */
}

void port_disarm(struct sure_port *port)
{
    atomic_store_explicit(&port->seat->sleep, 0, memory_order_relaxed);
}
