/* The runtime's agent, callers and callees. They keep the rules, and check that it does. */
#include "gate.h"

#include "core/sidecar/sidecar.h"

#include <string.h>

#define TIMEOUT (100 * SURE_MS)
#define FIRST_LINK (RUNTIME_SEAT + 1)

static struct peer agent, peers[PEERS];
static bool holds_cell[PEERS];
static uint32_t next_id;

static void tell(enum sure_control_kind kind, const void *body, size_t size)
{
    require(link_tell(&agent.link, kind, body, size, fuzz_now));
    port_flush(&agent.port);
}

static struct sure_control link_of(enum who who)
{
    return (struct sure_control){
        .cell = FIRST_LINK + who,
        .peer = RUNTIME_ID,
        .peer_seat = RUNTIME_SEAT,
        .target = who < CALLEE ? SURE_INBOUND : ALLOWED_TARGET + who - CALLEE,
    };
}

/* Even the forbidden callee gets a link, so that the sidecar alone protects it. */
static void link_up(enum who who, bool for_follow_ups)
{
    if (holds_cell[who])
        return;
    holds_cell[who] = true;
    memset(sure_cell_at(gate_pool, FIRST_LINK + who), 0, SURE_PAGE);
    struct sure_control up = peer_up(&peers[who], gate_pool, next_id++, SURE_AGENT_SEAT,
                                     link_of(who), who < CALLEE ? LINK_CALLER : LINK_CALLEE);
    up.parent = for_follow_ups ? FIRST_LINK : 0;
    tell(SURE_CONTROL_LINK_UP, &up, sizeof up);
}

static void link_down(enum who who)
{
    if (!peers[who].is_up)
        return;
    peer_down(&peers[who]);
    struct sure_control down = link_of(who);
    tell(SURE_CONTROL_LINK_DOWN, &down, sizeof down);
}

static bool hear_runtime(void)
{
    struct sure_message message;
    int found = link_peek(&agent.link, &message);
    if (!found)
        return false;
    require(found == 1 && !message.buffer.count && message.body_size <= SURE_MAX_LOG);
    const struct sure_control *control = (const struct sure_control *)message.body;
    if (message.status == SURE_CONTROL_CONNECT) {
        require(control->target == ALLOWED_TARGET);
    } else if (message.status == SURE_CONTROL_CLOSED) {
        enum who who = control->cell - FIRST_LINK;
        require(who < PEERS && holds_cell[who] && !peers[who].is_up);
        holds_cell[who] = false;
    } else if (message.status == SURE_CONTROL_DENIED) {
        require(control->target < TARGETS && control->target != ALLOWED_TARGET);
    } else if (message.status == SURE_CONTROL_ENTRY) {
        const struct sure_entry *entry = (const struct sure_entry *)message.body;
        require(message.body_size == sizeof *entry && entry->target == ALLOWED_TARGET);
        require(entry->status && entry->status != -ERESTART && entry->duration <= fuzz_now);
    } else if (message.status == SURE_CONTROL_READY) {
        tell(SURE_CONTROL_GO, NULL, 0);
    } else {
        require(message.status == SURE_CONTROL_LOG);
    }
    link_consume(&agent.link);
    port_flush(&agent.port);
    return true;
}

static bool read_message(enum who who)
{
    struct peer *peer = &peers[who];
    struct sure_message message;
    int found = peer_receive(peer, &message);
    if (!found)
        return false;
    require(found == 1 && who != FORBIDDEN_CALLEE);
    if (who == CALLEE) {
        require(!message.status && message.body_size <= MAX_BODY);
        require(message.hops >= 1 && message.hops <= CONFIG_SURE_HOP_LIMIT);
        require(message.deadline <= fuzz_now + TIMEOUT);
    } else if (!message.call) {
        require(message.status == -ETIMEDOUT);
    } else {
        require(message.status < 0 || (message.status >= 200 && message.status <= 599));
        require(message.call - 1 < peer->call_count && peer->calls[message.call - 1]);
        peer->calls[message.call - 1] = 0;
    }
    return true;
}

/* From then on, each optional filter is given the bytes that peers send. */
static void choose_filters(void)
{
    const char *name;
    const struct sidecar_filter *filter;
    for (struct sure_setting setting = {0, {PEER_BYTE}};
         (filter = sidecar_filter_at(setting.filter, &name)); setting.filter++)
        if (filter->configure)
            tell(SURE_CONTROL_SETTING, &setting, offsetof(struct sure_setting, texts[2]));
}

void gate_node_act(const struct step *step)
{
    enum who who = step->who % PEERS;
    struct step reply = *step;
    struct sure_control refusal = {
        .target = ALLOWED_TARGET, .error = -EBUSY, .until = fuzz_now + step->size};
    switch (step->action % ACTIONS) {
    case LINK_UP:
        link_up(who, step->request);
        break;
    case LINK_DOWN:
        link_down(who);
        break;
    case REFUSE:
        tell(SURE_CONTROL_REFUSED, &refusal, sizeof refusal);
        break;
    case REQUEST:
        peer_call(&peers[who % CALLEE], step);
        break;
    case RESPOND:
        reply.status = 200;
        if (step->status < 0)
            reply = (struct step){.status = -ETIMEDOUT, .request = step->request};
        peer_reply(&peers[CALLEE], &reply);
        break;
    case READ:
        read_message(who);
        break;
    case FILTER:
        choose_filters();
        break;
    case HEAR:
        hear_runtime();
        break;
    default:
        fuzz_now += step->size;
    }
}

void gate_node_read_all(void)
{
    while (hear_runtime())
        continue;
    for (enum who who = 0; who < PEERS; who++)
        while (read_message(who))
            continue;
}

bool gate_node_owes_room(void)
{
    return sure_cell_at(gate_pool, FIRST_LINK + CALLER)->indexes[LINK_CALLEE].wants_room ||
           sure_cell_at(gate_pool, FIRST_LINK + OTHER_CALLER)->indexes[LINK_CALLEE].wants_room;
}

void gate_node_start(void)
{
    memset(gate_pool, 0, SURE_PAGE + SURE_STEPS * sizeof(uint64_t));
    memset(sure_cell_at(gate_pool, RUNTIME_SEAT), 0, SURE_PAGE);
    *sure_rate_word(sure_pool_rate_words(gate_pool), 0) = 0;
    memset(holds_cell, 0, sizeof holds_cell);
    next_id = RUNTIME_ID + 1;

    struct sure_control line = {RUNTIME_SEAT, RUNTIME_ID, .peer_seat = RUNTIME_SEAT};
    peer_up(&agent, gate_pool, SURE_AGENT_ID, SURE_AGENT_SEAT, line, LINK_CALLER);
    agent.link.out.lap = SURE_RING_SIZE;
    struct sure_start start = {
        .id = RUNTIME_ID,
        .concurrency = CONCURRENCY,
        .self = OWN_TARGET,
        .target_count = TARGETS,
        .targets = {[OWN_TARGET] = {TIMEOUT, MAX_BODY, -EACCES},
                    [ALLOWED_TARGET] = {TIMEOUT, MAX_BODY, .rate = {SURE_US, SURE_MS},
                                        .entry_uses = SURE_ENTRY_SPAN},
                    [FORBIDDEN_TARGET] = {TIMEOUT, MAX_BODY, -EACCES}},
    };
    tell(SURE_CONTROL_START, &start, offsetof(struct sure_start, targets[TARGETS]));
    tell(SURE_CONTROL_GO, NULL, 0);
    for (enum who who = 0; who < PEERS; who++)
        link_up(who, false);
}
