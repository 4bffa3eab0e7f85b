/*
 * Both ends of a link, joined by bytes that are split, changed, made up and cut off at will. Every
 * exchange ends once, and nothing is left afterwards. Unless bytes were changed, each reply is the
 * right one and no request is served twice. This file stands in for transport.c and peers.c.
 */
#include "fuzz.h"

#include "peer/placement.h"
#include "peer/roles.h"
#include "plane/builtin.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum action { START, ABANDON, ANSWER, DELIVER, SCRIBBLE, INVENT, CUT, SETTLE, ACTIONS };
enum end { CALLING, SERVING, ENDS };
enum { AWAY, HERE }; /* services of one name */

#define GATEWAY_ID 2
#define MAX_BODY (200 * SURE_KIB)
#define CLIENTS 8
#define JOBS 32

static struct inbox {
    struct trunk *trunk;
    char bytes[4 * SURE_MIB];
    size_t start, end, allowance;
} inboxes[ENDS];

static struct client {
    struct exchange exchange;
    char name; /* its head, and every byte of its body */
    size_t size;
    bool is_open;
    unsigned served;
    uint8_t serial;
} clients[CLIENTS];

static struct exchange *jobs[JOBS];
static bool is_tampered;

static struct inbox *inbox_of(const struct transport *transport)
{
    return &inboxes[(const struct trunk *)transport == inboxes[SERVING].trunk];
}

bool transport_init(struct transport *transport, const char *peer)
{
    (void)peer;
    return transport->is_open = true;
}

void transport_close(struct transport *transport)
{
    (void)transport;
}

void transport_resume(struct transport *transport, enum socket_event event)
{
    (void)transport, (void)event;
}

void transport_flush(struct transport *transport)
{
    (void)transport;
}

bool transport_is_blocked(const struct transport *transport)
{
    const struct inbox *far = &inboxes[inbox_of(transport) == inboxes];
    return far->end - far->start > 2 * FRAME_MAX_BODY;
}

size_t transport_read(struct transport *transport, char *data, size_t size)
{
    struct inbox *inbox = inbox_of(transport);
    size = sure_min(sure_min(size, inbox->allowance), inbox->end - inbox->start);
    memcpy(data, inbox->bytes + inbox->start, size);
    inbox->start += size;
    inbox->allowance -= size;
    return size;
}

static void post(struct inbox *inbox, const void *data, size_t size)
{
    if (inbox->end + size > sizeof inbox->bytes) {
        memmove(inbox->bytes, inbox->bytes + inbox->start, inbox->end -= inbox->start);
        inbox->start = 0;
    }
    memcpy(inbox->bytes + inbox->end, data, size);
    inbox->end += size;
}

void transport_write(struct transport *transport, const char *data, size_t size,
                     struct socket_loan *loan)
{
    (void)loan;
    post(&inboxes[inbox_of(transport) == inboxes], data, size);
}

struct trunk *peer_trunk(uint32_t number)
{
    return !number && trunk_is_up(inboxes[CALLING].trunk) ? inboxes[CALLING].trunk : NULL;
}

uint32_t peers_numbered(void)
{
    return 1;
}

uint32_t peer_number(const struct trunk *dialled)
{
    (void)dialled;
    return 0;
}

static int take_job(void *state, struct exchange *exchange)
{
    (void)state;
    if (!is_tampered) {
        struct client *client = &clients[(uint8_t)exchange->head[0] % CLIENTS];
        require(exchange->head[0] != client->name || !client->served++);
    }
    for (size_t i = 0; i < JOBS; i++) {
        if (!jobs[i]) {
            jobs[i] = exchange;
            exchange->job = &jobs[i];
            return 0;
        }
    }
    return -EBUSY;
}

static void drop_job(void *job)
{
    *(struct exchange **)job = NULL;
}

static void answer(size_t job)
{
    static char copy[MAX_BODY];
    struct exchange *exchange = jobs[job];
    if (!exchange)
        return;
    jobs[job] = NULL;
    struct reply reply = {200, exchange->head, exchange->head_size, copy, exchange->body.size};
    if (reply.size)
        memcpy(copy, exchange->body.data, reply.size);
    builtin_finish(exchange, &reply);
}

static void on_done(struct exchange *exchange, struct reply *reply)
{
    struct client *client = (struct client *)exchange;
    require(client->is_open);
    client->is_open = false;
    if (is_tampered || reply->status == -ECONNRESET || reply->status == -EBUSY)
        return;
    if (client->size > MAX_BODY) {
        require(reply->status == -EMSGSIZE);
        return;
    }
    require(reply->status == 200 && reply->size == client->size && reply->head_size == 1);
    require(reply->head[0] == client->name);
    require(!reply->size || (reply->data[0] == client->name &&
                             !memcmp(reply->data, reply->data + 1, reply->size - 1)));
}

static void start(struct client *client, size_t size)
{
    if (client->is_open || client->serial == UINT8_MAX / CLIENTS)
        return;
    *client = (struct client){.size = size, .is_open = true, .serial = client->serial + 1};
    client->name = (char)(client->serial * CLIENTS + (client - clients));
    struct exchange *exchange = &client->exchange;
    *exchange = (struct exchange){
        .service = service_numbered(AWAY), .head = &client->name, .head_size = 1, .done = on_done};
    require(!body_reserve(&exchange->body, exchange->service, size, size));
    if (size)
        memset(exchange->body.data, client->name, exchange->body.size = size);
    exchange_start(exchange);
}

static void abandon(struct client *client)
{
    if (client->is_open)
        exchange_abandon(&client->exchange);
    client->is_open = false;
}

static void deliver(struct inbox *inbox, size_t size)
{
    inbox->allowance = size;
    for (size_t i = 0; i < ENDS; i++)
        if (inboxes[i].trunk)
            inboxes[i].trunk->transport.wire.socket.ready(&inboxes[i].trunk->transport.wire.socket,
                                                          &inboxes[i] == inbox ? SOCKET_EITHER
                                                                               : SOCKET_WRITABLE);
}

static void on_changed(struct trunk *trunk)
{
    if (trunk->transport.fault)
        ((struct inbox *)trunk->owner)->trunk = NULL;
}

static void cut(void)
{
    for (size_t i = 0; i < ENDS; i++)
        if (inboxes[i].trunk)
            trunk_fail(inboxes[i].trunk, "cut");
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
}

static void connect_ends(void)
{
    for (size_t i = 0; i < ENDS; i++) {
        struct inbox *inbox = &inboxes[i];
        inbox->start = inbox->end = 0;
        inbox->trunk = trunk_create(i ? &serving_role : &calling_role, NULL, on_changed, inbox);
    }
    deliver(inboxes, 0);
}

static void settle(void)
{
    for (int round = 0; round < 8; round++) {
        deliver(&inboxes[round % ENDS], SIZE_MAX);
        ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    }
}

/* A frame that is near enough to a sound one to get past the first checks. */
static void invent(struct inbox *inbox, const struct step *step)
{
    static const char filler[UINT8_MAX + 1] = "/\0:stream\0"
                                              "0123456789abcdef0123456789abcdef";
    static char bytes[FRAME_MAX_SIZE];
    struct frame frame = {
        .header = {step->size, step->buffer % (FRAME_HEARTBEAT + 1), step->request},
        .fields = {.time = SURE_SECOND,
                   .service = step->value % 4,
                   .body_size = step->size > FRAME_MAX_BODY ? step->size : (uint8_t)step->size,
                   .status = step->status,
                   .name_size = 1,
                   .trace_size = (uint8_t)(step->value >> 8),
                   .head_size = step->head_size % 128},
        .name = filler,
        .trace = filler,
        .head = filler + 2,
        .body = filler,
    };
    frame_write(bytes, &frame);
    post(inbox, bytes, frame_length(&frame));
    is_tampered = true;
}

static void act(const struct step *step)
{
    struct inbox *inbox = &inboxes[step->who % ENDS];
    enum action action = step->action % ACTIONS;
    if (action == START) {
        start(&clients[step->who % CLIENTS], step->size % (MAX_BODY + SURE_KIB));
    } else if (action == ABANDON) {
        abandon(&clients[step->who % CLIENTS]);
    } else if (action == ANSWER) {
        answer(step->who % JOBS);
    } else if (action == DELIVER) {
        deliver(inbox, step->size);
    } else if (action == SCRIBBLE && inbox->end - inbox->start >= sizeof(struct frame_header)) {
        fuzz_scribble(inbox->bytes + inbox->start, inbox->end - inbox->start, step);
        is_tampered = true;
    } else if (action == INVENT) {
        invent(inbox, step);
    } else if (action == CUT) {
        cut();
        connect_ends();
    } else if (action == SETTLE) {
        settle();
    }
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
}

void fuzz_run(const uint8_t *input, size_t size)
{
    is_tampered = false;
    memset(clients, 0, sizeof clients);
    connect_ends();
    fuzz_play(input, size, act);
    require(is_tampered || (inboxes[CALLING].trunk && inboxes[SERVING].trunk));

    cut();
    for (size_t i = 0; i < CLIENTS; i++)
        abandon(&clients[i]);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    for (size_t i = 0; i < JOBS; i++)
        require(!jobs[i]);
    struct domain *domain = service_numbered(AWAY)->domain;
    require(!domain->linked.bytes && !domain->linked.steps);
    require(!service_numbered(AWAY)->placement->loads[0]);
    bool dirty;
    struct pool_span span = pool_claim(&domain->port.pool, 64 * SURE_STEP, POOL_WHOLE, &dirty);
    require(span.count && span.first == 0);
    pool_release(&domain->port.pool, span);
}

void fuzz_start(void)
{
    static const struct builtin echo = {.start = take_job, .abandon = drop_job};
    int pool = memfd_create("pool", 0);
    require(!ftruncate(pool, SURE_POOL_SIZE) && ev_default_loop(0));
    domains_start(-1);
    struct gateway_order order = {.kind = GATEWAY_DOMAIN, .member = {GATEWAY_ID, 1}};
    require(!domains_obey(&order, (int[]){pool, eventfd(0, EFD_NONBLOCK)}));
    for (uint32_t number = AWAY; number <= HERE; number++) {
        order = (struct gateway_order){.kind = GATEWAY_SERVICE,
                                       .service = {number, SURE_MAX_TIMEOUT, MAX_BODY}};
        require(!domains_obey(&order, (int[]){-1, -1}));
        require(!placement_set(&(struct gateway_place){number, .peer_count = number == AWAY}));
    }
    service_numbered(HERE)->builtin = &echo;

    for (uint32_t size = 0; size < MAX_BODY; size = 40 * size + 100) {
        SEED({START, .size = size}, {SETTLE}, {ANSWER}, {SETTLE});
        SEED({START, .size = size}, {DELIVER, SERVING, .size = 99}, {DELIVER, .size = 16}, {CUT},
             {SETTLE}, {ANSWER}, {ABANDON}, {SETTLE});
        SEED({START, .size = size}, {INVENT, CALLING, 200, 1, FRAME_REPLY, size, 41}, {SETTLE});
        SEED({INVENT, SERVING, 0, 1, FRAME_REQUEST, size}, {SETTLE}, {ANSWER}, {SETTLE});
    }
}
