#include "peer.h"

#include <string.h>

#define MAX_SIZE (3 * SURE_STEP)
#define CALLS (sizeof((struct peer *)0)->calls / sizeof(uint64_t))

static void ring_nothing(struct sure_link *link)
{
    (void)link;
}

struct sure_control peer_up(struct peer *peer, char *pool, uint32_t id, uint32_t seat,
                            struct sure_control link, enum link_end end)
{
    *peer = (struct peer){.is_up = true};
    peer->port = (struct sure_port){
        .pool = {pool, id}, .seat = &sure_cell_at(pool, seat)->seat, .ring_doorbell = ring_nothing};
    link_open(&peer->link, &peer->port, &link, end);
    link.peer = id;
    link.peer_seat = seat;
    return link;
}

void peer_down(struct peer *peer)
{
    pool_sweep_owner(&peer->port.pool, peer->port.pool.self);
    peer->is_up = false;
}

/* Filling only the first and last page keeps a run fast. */
static bool fill_buffer(struct sure_pool *pool, struct sure_message *message)
{
    bool dirty;
    message->buffer = pool_claim(pool, message->body_size, POOL_WHOLE, &dirty);
    if (!message->buffer.count)
        return false;
    char *body = pool->base + pool_offset(message->buffer);
    memset(body, PEER_BYTE, SURE_PAGE);
    memset(body + sure_round_up(message->body_size, SURE_PAGE) - SURE_PAGE, PEER_BYTE, SURE_PAGE);
    return true;
}

static bool send_message(struct peer *peer, const struct step *step, struct sure_message message)
{
    static alignas(struct sure_trace) char bytes[SURE_MAX_COPIED];
    if (!bytes[0])
        memset(bytes, PEER_BYTE, sizeof bytes);
    message.sent = fuzz_now;
    message.head = message.body = bytes;
    message.head_size = (uint16_t)step->head_size % (SURE_MAX_HEAD + 1);
    message.body_size = step->size % MAX_SIZE;
    size_t traced = step->head_size >> 16; /* PEER_BYTE makes it a recorded one */
    message.trace = (const struct sure_trace *)bytes;
    message.trace_size = traced ? TRACE_MIN_SIZE + (traced - 1) % (TRACE_MAX_STATE + 1) : 0;

    bool by_buffer = message.body_size > SURE_MAX_COPIED || (step->buffer && message.body_size);
    if (by_buffer && !fill_buffer(&peer->port.pool, &message))
        return false;
    bool sent = link_send(&peer->link, &message);
    if (!sent)
        pool_release(&peer->port.pool, message.buffer);
    port_flush(&peer->port);
    return sent;
}

bool peer_call(struct peer *peer, const struct step *step)
{
    struct sure_message request = {
        .call = peer->call_count + 1,
        .deadline = fuzz_now + SURE_SECOND - step->value,
        .hops = step->request,
    };
    if (!peer->is_up || peer->call_count == CALLS || !send_message(peer, step, request))
        return false;
    peer->calls[peer->call_count++] = request.call;
    return true;
}

bool peer_reply(struct peer *peer, const struct step *step)
{
    struct sure_message reply = {
        .call = peer->calls[step->request % CALLS] + step->value,
        .status = step->status,
    };
    return peer->is_up && send_message(peer, step, reply);
}

int peer_receive(struct peer *peer, struct sure_message *message)
{
    int found = peer->is_up ? link_peek(&peer->link, message) : 0;
    if (found <= 0)
        return found;
    if (link_take(&peer->link, message))
        pool_release(&peer->port.pool, message->buffer);
    else
        found = -ECONNRESET;
    link_consume(&peer->link);
    port_flush(&peer->port);
    if (!message->status)
        peer->calls[peer->call_count++ % CALLS] = message->call;
    return found;
}

uint64_t pool_word(char *pool, uint32_t step)
{
    return ((uint64_t *)sure_cell_at(pool, SURE_AGENT_SEAT)->rings)[step];
}

__attribute__((no_sanitize("coverage"))) bool pool_is_free(char *pool)
{
    const uint64_t *words = (uint64_t *)sure_cell_at(pool, SURE_AGENT_SEAT)->rings;
    uint64_t owners = 0;
    for (uint32_t step = 0; step < SURE_STEPS; step++)
        owners |= words[step] >> 32;
    return !owners;
}
