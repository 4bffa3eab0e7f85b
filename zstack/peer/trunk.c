/* A trunk's life: its handshake, heartbeats and end. */
#include "peer/trunk.h"

#include "plane/peers.h"

#include <stdlib.h>

#define TICK 0.5 /* seconds. Ticks are counted, so a gateway that was stopped blames no peer */
#define HEARTBEAT_TICKS 2
#define PATIENCE_TICKS 6 /* for any byte, and for a whole handshake */
/* Connections that have yet to show the key. The oldest makes way, so a peer still gets in. */
#define MAX_STRANGERS 128

TAILQ_HEAD(trunk_list, trunk);
static struct trunk_list trunks = TAILQ_HEAD_INITIALIZER(trunks);
static struct trunk_list due = TAILQ_HEAD_INITIALIZER(due);
static ev_timer ticks;

void trunk_touch(struct trunk *trunk)
{
    if (!trunk->is_due)
        TAILQ_INSERT_TAIL(&due, trunk, due);
    trunk->is_due = true;
}

void trunk_fail(struct trunk *trunk, const char *fault)
{
    if (!trunk->transport.fault)
        trunk->transport.fault = fault;
    trunk_touch(trunk);
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct trunk *trunk;
    TAILQ_FOREACH (trunk, &trunks, entry) {
        if (++trunk->silent_ticks > PATIENCE_TICKS) {
            trunk_fail(trunk, "it has not answered for 3 s");
        } else if (trunk_is_up(trunk) && ++trunk->idle_ticks >= HEARTBEAT_TICKS) {
            sending_trim(trunk);
            trunk_signal(trunk, &trunk->own_lane, FRAME_HEARTBEAT, 0);
        }
    }
    if (TAILQ_EMPTY(&trunks))
        ev_timer_stop(loop, timer);
}

static void open_trunk(struct trunk *trunk)
{
    trunk->silent_ticks = 0;
    trunk->input = malloc(FRAME_MAX_SIZE);
    trunk->buckets = calloc(TRUNK_BUCKETS, sizeof *trunk->buckets);
    if (trunk->input && trunk->buckets)
        trunk->changed(trunk);
    else
        trunk_fail(trunk, "this node is out of memory");
}

static void on_ready(struct socket *socket, enum socket_event event)
{
    struct trunk *trunk = (struct trunk *)socket;
    if (!trunk->transport.fault)
        transport_resume(&trunk->transport, event);
    if (trunk_is_up(trunk) && !trunk->input)
        open_trunk(trunk);
    if (trunk_is_up(trunk) && (event & SOCKET_READABLE))
        receiving_read(trunk);
    if (trunk->transport.fault || (event & SOCKET_WRITABLE))
        trunk_touch(trunk);
}

static void make_way_for_stranger(const struct trunk_role *role)
{
    size_t count = 0;
    for (struct trunk *trunk = TAILQ_LAST(&trunks, trunk_list); trunk;
         trunk = TAILQ_PREV(trunk, trunk_list, entry))
        if (trunk->role == role && !trunk->transport.is_open && ++count >= MAX_STRANGERS)
            trunk_fail(trunk, "too many others are waiting");
}

struct trunk *trunk_create(const struct trunk_role *role, const char *peer,
                           void (*changed)(struct trunk *), void *owner)
{
    struct trunk *trunk = calloc(1, sizeof *trunk);
    if (!trunk)
        return NULL;
    if (!transport_init(&trunk->transport, peer)) {
        transport_close(&trunk->transport);
        free(trunk);
        return NULL;
    }
    if (!peer)
        make_way_for_stranger(role);
    trunk->transport.wire.socket.ready = on_ready;
    trunk->role = role;
    trunk->changed = changed;
    trunk->owner = owner;
    trunk->next_deadline = SURE_NEVER;
    TAILQ_INIT(&trunk->errands);
    TAILQ_INIT(&trunk->talking);
    TAILQ_INIT(&trunk->carrying);
    TAILQ_INIT(&trunk->own_lane.sending);
    TAILQ_INSERT_TAIL(&trunks, trunk, entry);
    if (!ev_is_active(&ticks)) {
        ev_timer_init(&ticks, on_tick, TICK, TICK);
        ev_timer_start(EV_DEFAULT, &ticks);
    }
    return trunk;
}

static void close_trunk(struct trunk *trunk)
{
    transport_close(&trunk->transport);
    /* Newest first, since each that goes again is put at the head of its queue. */
    while (!TAILQ_EMPTY(&trunk->errands))
        trunk->role->lost(TAILQ_LAST(&trunk->errands, errand_list));
    trunk->changed(trunk);
    ev_timer_stop(EV_DEFAULT, &trunk->deadlines);
    sending_trim(trunk);
    TAILQ_REMOVE(&trunks, trunk, entry);
    free(trunk->input);
    free(trunk->buckets);
    free(trunk);
}

bool peers_flush(void)
{
    bool has_moved = receiving_admit();
    struct trunk_list turn = TAILQ_HEAD_INITIALIZER(turn);
    TAILQ_CONCAT(&turn, &due, due);
    for (struct trunk *trunk = TAILQ_FIRST(&turn), *next; trunk; trunk = next) {
        next = TAILQ_NEXT(trunk, due);
        bool wants_more = trunk_is_up(trunk) && sending_flush(trunk);
        has_moved |= wants_more || trunk->transport.fault;
        if (trunk->transport.fault) {
            close_trunk(trunk);
            continue;
        }
        trunk->is_due = false;
        if (wants_more)
            trunk_touch(trunk);
    }
    return has_moved;
}
