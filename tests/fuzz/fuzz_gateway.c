/*
 * The gateway's data plane, between a domain whose guests write anything in their pool and an
 * honest one. One guest is called, and one calls out through a bridge. Every exchange ends once,
 * the honest domain notices nothing, and when the guests have gone nothing is left of them.
 */
#include "peer.h"
#include "usage.h"

#include "host/channel.h"
#include "plane/domain.h"
#include "plane/watch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

enum action { START, ABANDON, CONNECT, KILL, CALL, REPLY, READ, SCRIBBLE, TURN, WAIT, ACTIONS };
/* The first two are also the numbers of their domains and services. */
enum who { HOSTILE, HONEST, BRIDGED, PEERS };
enum { GATEWAY_SEAT = 1, PEER_SEAT, FIRST_LINK, CELLS = FIRST_LINK + PEERS };

#define GATEWAY_ID 2
#define MAX_BODY (300 * SURE_KIB)
#define CLIENTS 8
#define TIMEOUT SURE_SECOND

static char *pools[2];
static int doorbells[2], peers_doorbell, agent_channel;
static struct service *services[2];
static struct peer peers[PEERS];
static bool holds_cell[PEERS], words_are_sound;
static uint32_t next_id;

static struct client {
    struct exchange exchange;
    size_t size;
    bool is_open;
} clients[CLIENTS];

static uint32_t domain_of(enum who who)
{
    return who == HONEST ? HONEST : HOSTILE;
}

static void order(uint32_t kind, enum who who, struct sure_control link, int doorbell)
{
    link.cell = FIRST_LINK + who;
    link.target = who == BRIDGED ? SURE_INBOUND : who;
    link.service = HONEST;
    link.account = 1 + BRIDGED;
    struct gateway_order message = {.kind = kind, .domain = domain_of(who), .control = link};
    require(domains_obey(&message, (int[]){doorbell, -1}) == 0);
}

static void connect_peer(enum who who)
{
    if (holds_cell[who])
        return;
    holds_cell[who] = true;
    char *pool = pools[domain_of(who)];
    struct sure_control link = {FIRST_LINK + who, GATEWAY_ID, .peer_seat = GATEWAY_SEAT};
    memset(sure_cell_at(pool, link.cell), 0, SURE_CELL_SIZE);
    link = peer_up(&peers[who], pool, next_id++, PEER_SEAT, link,
                   who == BRIDGED ? LINK_CALLER : LINK_CALLEE);
    order(SURE_CONTROL_LINK_UP, who, link, peers_doorbell);
}

static void kill_peer(enum who who)
{
    if (!peers[who].is_up)
        return;
    peer_down(&peers[who]);
    order(SURE_CONTROL_LINK_DOWN, who, (struct sure_control){0}, -1);
}

static void hear_reports(void)
{
    struct gateway_report report;
    while (channel_receive(agent_channel, &report, sizeof report, NULL, 0) == 0) {
        if (report.kind == SURE_CONTROL_CONNECT) {
            require(report.control.target == report.domain);
            continue;
        }
        enum who who = report.control.cell - FIRST_LINK;
        require(who < PEERS && holds_cell[who] && report.domain == domain_of(who));
        if (report.kind == SURE_CONTROL_CLOSED) {
            require(!peers[who].is_up);
            holds_cell[who] = false;
        } else {
            require(report.kind == SURE_CONTROL_BROKEN && who != HONEST);
        }
    }
}

static void echo_honestly(void)
{
    struct peer *peer = &peers[HONEST];
    struct sure_message request;
    for (int found; (found = peer_receive(peer, &request));) {
        require(found == 1 && request.body_size <= MAX_BODY);
        require(request.deadline <= fuzz_now + TIMEOUT);
        peer_reply(peer, &(struct step){.request = peer->call_count - 1,
                                        .status = 200,
                                        .size = request.body_size});
    }
}

static void turn(void)
{
    eventfd_write(doorbells[HOSTILE], 1);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    hear_reports();
    echo_honestly();
}

static void on_reply(struct exchange *exchange, struct reply *reply)
{
    struct client *client = (struct client *)exchange;
    enum who who = exchange->service == services[HONEST] ? HONEST : HOSTILE;
    require(client->is_open);
    client->is_open = false;

    require((reply->status >= 200 && reply->status <= 599) ||
            (reply->status < 0 && reply->status != -ERESTART));
    require(reply->head_size <= SURE_MAX_HEAD && reply->size <= SURE_MAX_BODY);
    require(!reply->size || (uint64_t)(reply->data - pools[who]) <= SURE_POOL_SIZE - reply->size);
    if (who == HONEST && fuzz_now < exchange->deadline)
        require(reply->status == 200 && reply->size == client->size);
    if (who == HONEST && reply->size)
        require(reply->data[0] == PEER_BYTE && reply->data[reply->size - 1] == PEER_BYTE);
}

static void start_exchange(struct client *client, struct service *service, size_t size)
{
    if (client->is_open)
        return;
    *client = (struct client){{.service = service, .done = on_reply}, size, true};
    struct body *body = &client->exchange.body;
    if (body_reserve(body, service, size, size)) {
        require(service != services[HONEST]);
        client->is_open = false;
        return;
    }
    body->size = size;
    exchange_start(&client->exchange);
}

static void act(const struct step *step)
{
    enum who who = step->who % PEERS, hostile = who == BRIDGED ? BRIDGED : HOSTILE;
    struct client *client = &clients[step->request % CLIENTS];
    struct sure_message message;
    switch (step->action % ACTIONS) {
    case START:
        start_exchange(client, services[domain_of(who)], step->size % (MAX_BODY + 1));
        break;
    case ABANDON:
        if (client->is_open)
            exchange_abandon(&client->exchange);
        client->is_open = false;
        break;
    case CONNECT:
        connect_peer(hostile);
        break;
    case KILL:
        kill_peer(hostile);
        break;
    case CALL:
        peer_call(&peers[BRIDGED], step);
        break;
    case REPLY:
        peer_reply(&peers[HOSTILE], step);
        break;
    case READ:
        peer_receive(&peers[hostile], &message);
        break;
    case SCRIBBLE:
        words_are_sound &= step->who % CELLS != SURE_AGENT_SEAT;
        fuzz_scribble(sure_cell_at(pools[HOSTILE], step->who % CELLS), SURE_CELL_SIZE, step);
        break;
    case WAIT:
        fuzz_now += step->size;
        break;
    default:
        turn();
    }
}

void fuzz_run(const uint8_t *input, size_t size)
{
    struct usage before = usage_now();
    fuzz_now += 10 * TIMEOUT;
    next_id = GATEWAY_ID + 1;
    words_are_sound = true;
    for (enum who who = 0; who < PEERS; who++)
        connect_peer(who);
    fuzz_play(input, size, act);
    turn();
    turn();

    fuzz_now += TIMEOUT;
    for (enum who who = 0; who < PEERS; who++)
        kill_peer(who);
    turn();
    turn();
    for (int i = 0; i < CLIENTS; i++)
        require(!clients[i].is_open);
    for (enum who who = 0; who < PEERS; who++)
        require(!holds_cell[who]);
    require(pool_is_free(pools[HONEST]));
    require(!words_are_sound || pool_is_free(pools[HOSTILE]));
    struct usage after = usage_now();
    require(after.allocations == before.allocations && after.descriptors == before.descriptors);

    for (int domain = 0; domain < 2; domain++)
        memset(sure_cell_at(pools[domain], 0)->rings, 0, SURE_STEPS * sizeof(uint64_t));
}

static void add_domain(uint32_t number)
{
    int file = memfd_create("pool", 0);
    require(ftruncate(file, SURE_POOL_SIZE) == 0);
    doorbells[number] = eventfd(0, EFD_NONBLOCK);
    struct gateway_order domain = {GATEWAY_DOMAIN, number, .member = {GATEWAY_ID, GATEWAY_SEAT}};
    struct gateway_order service = {
        GATEWAY_SERVICE, number,
        .service = {
            .number = number,
            .timeout = TIMEOUT,
            .max_body = MAX_BODY,
            .watch = {.entry_uses = SURE_ENTRY_LINE | SURE_ENTRY_SPAN, .account = 1 + number}}};
    require(domains_obey(&domain, (int[]){file, doorbells[number]}) == 0);
    require(domains_obey(&service, (int[]){-1, -1}) == 0);
    services[number] = service_numbered(number);
    pools[number] = services[number]->domain->port.pool.base;
}

static void give_seeds(void)
{
    const uint32_t requests = offsetof(struct sure_cell, rings[LINK_CALLER]);
    const uint32_t replies = offsetof(struct sure_cell, rings[LINK_CALLEE]);
    const uint32_t sizes[] = {10, SURE_MAX_COPIED, MAX_BODY};
    for (const uint32_t *size = sizes; size < sizes + 3; size++) {
        SEED({START, .size = *size}, {START, HONEST, .request = 1, .size = *size}, {TURN}, {READ},
             {REPLY, .status = 200, .size = *size, .head_size = 9}, {TURN});
        SEED({START, .size = *size}, {TURN}, {KILL}, {TURN}, {CONNECT}, {TURN}, {ABANDON},
             {WAIT, .size = TIMEOUT}, {TURN});
        SEED({CALL, .size = *size}, {CALL, .size = *size}, {CALL, .size = *size},
             {CALL, .size = *size}, {TURN}, {TURN}, {TURN}, {TURN}, {READ, BRIDGED},
             {CALL, .size = *size, .head_size = 9 << 16 | 9}, {TURN}, {KILL, BRIDGED});
    }
    for (uint32_t field = 0; field < sizeof(struct sure_record); field += sizeof(uint32_t)) {
        SEED({START}, {TURN}, {READ}, {REPLY, .status = 200, .size = MAX_BODY},
             {SCRIBBLE, FIRST_LINK + HOSTILE, 4, .size = replies + field, .value = SURE_STEPS});
        SEED({CALL, .size = MAX_BODY},
             {SCRIBBLE, FIRST_LINK + BRIDGED, 4, .size = requests + field, .value = SURE_STEPS});
    }
    SEED({START}, {TURN}, {READ}, {REPLY, .status = 200, .head_size = SURE_MAX_HEAD},
         {SCRIBBLE, FIRST_LINK + HOSTILE, 4, .value = SURE_MAX_HEAD + 1,
          .size = replies + offsetof(struct sure_record, head_size)});
    for (uint32_t index = offsetof(struct sure_cell, indexes[0]);
         index < offsetof(struct sure_cell, indexes[2]); index += 128)
        SEED({START}, {CALL}, {TURN}, {SCRIBBLE, FIRST_LINK + HOSTILE, .size = index, .value = 640},
             {SCRIBBLE, FIRST_LINK + BRIDGED, .size = index, .value = 640}, {START, .request = 1});
    SEED({CALL, .size = MAX_BODY}, {SCRIBBLE, SURE_AGENT_SEAT, .size = requests, .value = 1});
}

void fuzz_start(void)
{
    int channel[2];
    usage_start();
    require(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK, 0, channel) == 0);
    require(ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV));
    agent_channel = channel[1];
    peers_doorbell = eventfd(0, EFD_NONBLOCK);
    domains_start(channel[0]);
    int board = memfd_create("board", 0);
    require(ftruncate(board, sizeof(struct board)) == 0);
    require(watch_start(&(struct board_order){true, 1}, board, open("/dev/null", O_WRONLY)) == 0);
    add_domain(HOSTILE);
    add_domain(HONEST);
    give_seeds();
}
