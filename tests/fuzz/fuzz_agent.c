/*
 * The agent, under guests that have been taken over and write anything on their lines and in their
 * seats. It starts nothing that policy forbids, spares the other domain, prints no control
 * character, and has its cells, descriptors and memory back once they have exited.
 */
#include "peer.h"
#include "usage.h"

#include "node/function.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

enum action { START, EXIT, TELL, SEND, PRINT, CLAIM, SCRIBBLE, TURN, WATCH, LET_GO, FAIL, ACTIONS };
/* The last is in another app and domain. */
enum who { FIRST, SECOND, FORBIDDEN, OUTSIDER, FUNCTIONS, HOSTILE = FORBIDDEN };

#define MAX_GATEWAY_LINKS 64

static struct guest {
    struct vm vm;
    struct vm_plan plan;
    struct peer line;
} guests[FUNCTIONS];

static struct domain domains[2];
static struct function functions[FUNCTIONS];
static bool starts_fail, words_are_sound;
static uint32_t dead_links[MAX_GATEWAY_LINKS], dead_link_count;

static struct service services[FUNCTIONS];

/* These two stand in for the rest of the node. */
struct service *service_find(uint32_t number)
{
    return number < FUNCTIONS ? &services[number] : NULL;
}

bool gateway_can_ring(const struct member *member)
{
    return member;
}

static void connect_gateway(enum who who)
{
    require(
        linking_connect(&functions[who].domain->gateway, &(struct sure_control){.target = who}));
}

static int start_vm(const struct vm_plan *plan, struct vm **vm)
{
    enum who who = ((struct instance *)plan->owner)->function - functions;
    require(who != FORBIDDEN);
    if (starts_fail || guests[who].line.is_up)
        return -ENOMEM;
    const struct member *member = plan->member;
    struct sure_control line = {member->seat, SURE_AGENT_ID, .peer_seat = SURE_AGENT_SEAT};
    peer_up(&guests[who].line, member->domain->port.pool.base, member->id, member->seat, line,
            LINK_CALLEE);
    guests[who].plan = *plan;
    *vm = &guests[who].vm;
    return 0;
}

static void kill_vm(struct vm *vm)
{
    require(vm != &guests[OUTSIDER].vm && ((struct guest *)vm)->line.is_up);
}

static void exit_vm(struct guest *guest)
{
    if (!guest->line.is_up)
        return;
    guest->line.is_up = false;
    guest->plan.exited(guest->plan.owner, 0);
}

static void tell_gateway(struct member *gateway, enum sure_control_kind kind,
                         const struct sure_control *control)
{
    if (kind == SURE_CONTROL_LINK_UP && control->target == SURE_INBOUND)
        require(control->service == OUTSIDER);
    if (kind == SURE_CONTROL_LINK_DOWN) {
        require(gateway == &domains[0].gateway && dead_link_count < MAX_GATEWAY_LINKS);
        dead_links[dead_link_count++] = control->cell;
    }
}

static void let_go_of_dead_links(void)
{
    while (dead_link_count)
        require(
            linking_hear(&domains[0].gateway, SURE_CONTROL_CLOSED, dead_links[--dead_link_count]));
}

static void turn(void)
{
    eventfd_write(domains[0].doorbell.fd, 1);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
}

static void act_as_guest(struct guest *guest, const struct step *step)
{
    struct sure_port *port = &guest->line.port;
    struct sure_control control = {
        .cell = step->size, .target = step->size, .parent = step->buffer};
    bool dirty;
    switch (step->action % ACTIONS) {
    case TELL:
        link_tell(&guest->line.link, step->status, &control, sizeof control, fuzz_now);
        break;
    case SEND:
        peer_reply(&guest->line, step);
        break;
    case PRINT:
        ((struct sure_cell *)port->seat)->console.written += step->size;
        for (int i = 0; i <= step->request % 1024; i++)
            link_tell(&guest->line.link, SURE_CONTROL_LOG, &step->value, sizeof step->value, 0);
        break;
    case CLAIM:
        pool_claim(&port->pool, 1 + step->size % SURE_MAX_BODY, POOL_WHOLE, &dirty);
        break;
    case SCRIBBLE:
        words_are_sound &= !step->buffer;
        fuzz_scribble(step->buffer ? port->pool.base : (char *)port->seat, SURE_CELL_SIZE, step);
        break;
    default:
        exit_vm(guest);
        return;
    }
    port_flush(port);
}

static void act(const struct step *step)
{
    enum who who = step->who % HOSTILE;
    struct instance *instance = TAILQ_FIRST(&functions[who].instances);
    switch (step->action % ACTIONS) {
    case START:
        connect_gateway(who);
        break;
    case TURN:
        turn();
        break;
    case WATCH:
        fuzz_now += step->size;
        if (instance && ev_is_active(&instance->watchdog))
            ev_invoke(EV_DEFAULT, &instance->watchdog, EV_TIMER);
        ev_invoke(EV_DEFAULT, &functions[who].scaler.timer, EV_TIMER);
        ev_invoke(EV_DEFAULT, &domains[0].upkeep, EV_TIMER);
        break;
    case LET_GO:
        let_go_of_dead_links();
        break;
    case FAIL:
        starts_fail = !starts_fail;
        break;
    default:
        if (guests[who].line.is_up)
            act_as_guest(&guests[who], step);
    }
}

/* A seat's doorbell is kept for whoever sits there next. */
static struct usage usage_without_doorbells(uint32_t *cells)
{
    struct usage usage = usage_now();
    *cells = 0;
    for (const struct cell *c = domains[0].cells; c < domains[0].cells + domains[0].cells_used;
         c++) {
        usage.descriptors -= c->doorbell != 0;
        *cells += c->use != CELL_FREE;
    }
    return usage;
}

void fuzz_run(const uint8_t *input, size_t size)
{
    uint32_t cells_before, cells_after;
    struct usage before = usage_without_doorbells(&cells_before);
    char *pool = domains[0].port.pool.base;
    fuzz_now += 100 * SURE_SECOND;
    starts_fail = false;
    words_are_sound = true;
    act(&(struct step){START});
    fuzz_play(input, size, act);
    turn();

    starts_fail = true;
    for (enum who who = 0; who < HOSTILE; who++) {
        exit_vm(&guests[who]);
        require(TAILQ_EMPTY(&functions[who].instances));
        linking_answer(&functions[who], -EBUSY, 1);
        functions[who].failed_starts = 0;
    }
    let_go_of_dead_links();
    require(!domains[0].gateway.links && (!words_are_sound || pool_is_free(pool)));
    struct usage after = usage_without_doorbells(&cells_after);
    require(cells_after == cells_before && after.descriptors == before.descriptors);
    require(after.allocations == before.allocations);
    memset(sure_cell_at(pool, SURE_AGENT_SEAT)->rings, 0, SURE_STEPS * sizeof(uint64_t));
}

static ssize_t check_output(void *cookie, const char *text, size_t size)
{
    (void)cookie;
    for (size_t i = 0; i < size; i++)
        require(((unsigned char)text[i] >= ' ' && text[i] != 0x7f) || text[i] == '\n' ||
                text[i] == '\t');
    return (ssize_t)size;
}

static void deploy(void)
{
    static const struct backend backend = {.start = start_vm, .kill = kill_vm};
    static size_t calls[] = {FIRST, SECOND, OUTSIDER};
    static char *accepts[] = {"app/first"}, *outsiders[] = {"other/outsider"};
    static struct app_function specs[FUNCTIONS] = {
        [FIRST] = {"first", .calls = calls, .call_count = 3},
        [SECOND] = {"second", .calls = calls, .call_count = 3},
        [FORBIDDEN] = {"forbidden"},
        [OUTSIDER] = {"outsider", .accepts = accepts, .accept_count = 1},
    };
    static const struct app apps[] = {
        {"app", .functions = specs, .function_count = OUTSIDER, .outsiders = outsiders,
         .outsider_count = 1},
        {"other", .functions = specs + OUTSIDER, .function_count = 1},
    };
    static struct function *targets[FUNCTIONS];

    for (uint32_t i = 0; i < 2; i++) {
        require(domain_open(&domains[i], apps[i].name, i) == 0);
        domains[i].gateway = (struct member){.max_links = MAX_GATEWAY_LINKS, .tell = tell_gateway};
        require(domain_join(&domains[i], &domains[i].gateway) == 0);
    }
    for (enum who who = 0; who < FUNCTIONS; who++) {
        bool outside = who == OUTSIDER;
        specs[who].timeout = 3600 * SURE_SECOND; /* so that no real timer goes off */
        specs[who].concurrency = 2;
        specs[who].has_access_log = true;
        specs[who].scale = (struct app_scale){
            .max = 2, .idle = outside ? SURE_MAX_TIMEOUT : SURE_SECOND, .slo = SURE_SECOND};
        services[who] = (struct service){who, &functions[who]};
        targets[who] = &functions[who];
        functions[who] = (struct function){
            .program = {&apps[outside], &specs[who], &backend},
            .targets = outside ? targets + OUTSIDER : targets,
            .is_open = true,
            .service = &services[who],
            .domain = &domains[outside],
        };
        function_open(&functions[who]);
        /* The first line allocates what all later ones use. */
        log_print(&functions[who].log, "\xff");
    }
    connect_gateway(OUTSIDER);
}

static void give_seeds(void)
{
    const struct step ready = {TELL, .status = SURE_CONTROL_READY};
    for (enum who who = 0; who <= FUNCTIONS; who++)
        SEED(ready, {TELL, .status = SURE_CONTROL_CONNECT, .size = who}, {CLAIM}, {TURN},
             {TELL, SECOND, SURE_CONTROL_CONNECT, .size = who}, {TURN}, {EXIT}, {LET_GO}, {START});
    for (uint32_t cell = 2; cell < 7; cell++)
        SEED({TELL, .status = SURE_CONTROL_CONNECT, .size = SECOND}, {TURN},
             {TELL, .status = SURE_CONTROL_BROKEN, .size = cell}, {TURN}, {EXIT, SECOND},
             {TELL, .status = SURE_CONTROL_CLOSED, .size = cell});
    for (uint32_t cell = 2; cell < 7; cell++)
        SEED(ready, {TELL, .status = SURE_CONTROL_CONNECT, .size = SECOND}, {TURN},
             {TELL, .status = SURE_CONTROL_CONNECT, .size = SECOND, .buffer = cell}, {TURN},
             {WATCH, .size = ~0U}, {TELL, .status = SURE_CONTROL_DRAINED}, {TURN});
    for (uint32_t size = SURE_MAX_LOG; size <= SURE_MAX_LOG + 1; size++)
        SEED({SEND, .status = SURE_CONTROL_LOG, .size = size});
    SEED({SEND, .status = SURE_CONTROL_ENTRY, .size = sizeof(struct sure_entry)},
         {SCRIBBLE,
          .size = offsetof(struct sure_cell, rings[LINK_CALLEE][sizeof(struct sure_record)]),
          .status = 7, .value = SECOND},
         {TURN});
    const uint32_t places[] = {
        offsetof(struct sure_seat, fault),
        offsetof(struct sure_seat, last_words),
        offsetof(struct sure_seat, busy_since),
        offsetof(struct sure_cell, tallies_used),
        offsetof(struct sure_seat, load.open),
        offsetof(struct sure_seat, load.open_time),
        offsetof(struct sure_cell, indexes[LINK_CALLER].consumed),
        offsetof(struct sure_cell, indexes[LINK_CALLEE].written),
        offsetof(struct sure_cell, rings[LINK_CALLEE]),
    };
    for (size_t i = 0; i < sizeof places / sizeof places[0]; i++)
        SEED(ready, {SCRIBBLE, .size = places[i], .value = '\e'}, {TURN}, {WATCH, .size = ~0U});
    SEED({PRINT, .request = 600, .value = 0x1b5b324a9bc2ff41}, {PRINT, .value = '\n'}, {EXIT},
         {START}, {EXIT}, {START}, {FAIL}, {START, SECOND}, {WATCH});
    SEED({SCRIBBLE, .size = offsetof(struct sure_seat, fault.happened), .value = 1},
         {SCRIBBLE, .size = offsetof(struct sure_seat, fault.vector), .value = 14},
         {SCRIBBLE, .size = offsetof(struct sure_seat, fault.address), .value = GUEST_POOL});
}

void fuzz_start(void)
{
    usage_start();
    require(ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV));
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = check_output});
    require(stderr && setvbuf(stderr, NULL, _IOLBF, BUFSIZ) == 0);
    deploy();
    give_seeds();
}
