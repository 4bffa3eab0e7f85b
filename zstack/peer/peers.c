/* Keeps a link dialled to every peer, and accepts theirs. */
#include "plane/peers.h"
#include "peer/placement.h"
#include "peer/roles.h"

#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define FIRST_PAUSE 0.05 /* seconds before dialling again, which then double */
#define LONGEST_PAUSE 2.0
#define QUIET_FAILURES 3 /* a node that is starting or stopping is not worth a line in the log */

struct peer {
    struct gateway_peer known;
    struct trunk *trunk;
    ev_timer redial;
    uint64_t life;     /* of the gateway there that last dialled us */
    unsigned failures; /* in a row */
    const char *told;  /* the fault that was last logged */
};

static struct peer **peers;
static size_t peer_count;
static int listener = -1;

struct trunk *peer_trunk(uint32_t number)
{
    struct trunk *trunk = number < peer_count && peers[number] ? peers[number]->trunk : NULL;
    return trunk_is_up(trunk) ? trunk : NULL;
}

uint32_t peer_number(const struct trunk *dialled)
{
    return ((const struct peer *)dialled->owner)->known.number;
}

uint32_t peers_numbered(void)
{
    return peer_count;
}

static void dial_after(struct peer *peer, double pause)
{
    ev_timer_stop(EV_DEFAULT, &peer->redial);
    ev_timer_set(&peer->redial, pause, 0);
    if (peer->known.address[0])
        ev_timer_start(EV_DEFAULT, &peer->redial);
}

static void back_off(struct peer *peer, const char *fault)
{
    const struct gateway_peer *known = &peer->known;
    double pause = FIRST_PAUSE * (1U << sure_min(peer->failures++, 8));
    double jitter = 0.5 + arc4random_uniform(500) / 1000.0;
    dial_after(peer, jitter * (pause < LONGEST_PAUSE ? pause : LONGEST_PAUSE));
    if (peer->failures > QUIET_FAILURES && fault != peer->told) {
        warnx("no link to node %s at %s port %u: %s", known->name, known->address, known->port,
              fault);
        peer->told = fault;
    }
}

static void on_dialled_changed(struct trunk *trunk)
{
    struct peer *peer = trunk->owner;
    if (trunk != peer->trunk)
        return;
    if (trunk->transport.fault) {
        peer->trunk = NULL;
        back_off(peer, trunk->transport.fault);
        return;
    }
    if (peer->told)
        warnx("the link to node %s is up again", peer->known.name);
    peer->told = NULL;
    peer->failures = 0;
    questions_retry();
}

static void on_redial(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct peer *peer = timer->data;
    const struct gateway_peer *known = &peer->known;
    peer->trunk = trunk_create(&calling_role, known->name, on_dialled_changed, peer);
    if (!peer->trunk) {
        back_off(peer, "this node is out of memory");
        return;
    }
    int error =
        socket_connect(&peer->trunk->transport.wire.socket, listener, known->address, known->port);
    if (error)
        trunk_fail(peer->trunk, strerrordesc_np(-error));
}

static void start_afresh(struct peer *peer)
{
    if (peer->trunk)
        trunk_fail(peer->trunk, "it has been replaced");
    peer->trunk = NULL;
    peer->failures = 0;
    dial_after(peer, 0);
}

/* A gateway dials everyone as it starts, which tells them not to wait, nor to trust an old link. */
static void on_accepted_changed(struct trunk *trunk)
{
    const struct greeting *greeting = &trunk->transport.greeting;
    for (size_t i = 0; i < peer_count && trunk_is_up(trunk); i++) {
        struct peer *peer = peers[i];
        if (!peer || strcmp(peer->known.name, greeting->from) != 0 || peer->life == greeting->life)
            continue;
        peer->life = greeting->life;
        /* One that is young may yet get through; if two gave way to each other, neither would. */
        const struct trunk *dialled = peer->trunk;
        if (!dialled || (trunk_is_up(dialled) ? dialled->transport.greeting.life != greeting->life
                                              : dialled->silent_ticks > 1))
            start_afresh(peer);
    }
}

static struct socket *on_stranger(void *context)
{
    (void)context;
    return (struct socket *)trunk_create(&serving_role, NULL, on_accepted_changed, NULL);
}

static struct peer *peer_numbered(size_t number)
{
    if (number >= peer_count) {
        struct peer **more = reallocarray(peers, number + 1, sizeof(struct peer *));
        if (!more)
            return NULL;
        peers = more;
        while (peer_count <= number)
            peers[peer_count++] = NULL;
    }
    if (!peers[number] && (peers[number] = calloc(1, sizeof(struct peer)))) {
        ev_init(&peers[number]->redial, on_redial);
        peers[number]->redial.data = peers[number];
    }
    return peers[number];
}

static int set_peer(const struct gateway_peer *order)
{
    struct peer *peer = peer_numbered(order->number);
    if (!peer)
        return -ENOMEM;
    bool has_moved =
        strcmp(peer->known.address, order->address) != 0 || peer->known.port != order->port;
    peer->known = *order;
    if (has_moved)
        start_afresh(peer);
    return 0;
}

static int join(const struct gateway_cluster *order, int key_file, int socket)
{
    uint8_t key[GATEWAY_KEY_SIZE];
    int error = pread(key_file, key, sizeof key, 0) == sizeof key
                    ? transports_start(order->name, key, order->encrypts)
                    : -EINVAL;
    explicit_bzero(key, sizeof key);
    close(key_file);
    if (error)
        return error;
    serving_start();
    questions_start(order->control);
    listener = socket;
    return socket_listen(listener, on_stranger, NULL);
}

int peers_obey(const struct gateway_order *order, const int fds[2])
{
    if (order->kind == GATEWAY_CLUSTER)
        return join(&order->cluster, fds[0], fds[1]);
    if (order->kind == GATEWAY_PEER)
        return set_peer(&order->peer);
    if (order->kind == GATEWAY_PLACE)
        return placement_set(&order->place);
    question_ask(order->peer.number, fds[0]);
    return 0;
}
