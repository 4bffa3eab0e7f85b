#include "node/domain.h"

#include "contract/orders.h"
#include "host/host.h"

#include <fcntl.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

/* A free buffer keeps its memory for one to two of these, since fresh pages are dear. */
#define UPKEEP_SECONDS 10

static struct domain *domain_of(struct sure_pool *pool)
{
    return (struct domain *)((char *)pool - offsetof(struct domain, port.pool));
}

static bool erase(struct domain *domain, size_t offset, size_t size)
{
    return fallocate(domain->pool_file, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, (off_t)offset,
                     (off_t)size) == 0;
}

static bool erase_step(struct sure_pool *pool, size_t offset)
{
    return erase(domain_of(pool), offset, SURE_STEP);
}

static void publish_wall_clock(struct domain *domain)
{
    atomic_store_explicit(&domain->port.seat->wall_offset,
                          host_clock(CLOCK_REALTIME) - node_clock(), memory_order_relaxed);
}

static void on_upkeep(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    struct domain *domain = timer->data;
    publish_wall_clock(domain);
    pool_trim(&domain->port.pool, erase_step);
}

/* The agent counts as asleep all the time, under a new number after each doorbell. */
static void on_doorbell(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    struct domain *domain = watcher->data;
    eventfd_t count;
    eventfd_read(watcher->fd, &count);
    port_arm(&domain->port);

    struct member *member;
    LIST_FOREACH (member, &domain->members, entry)
        if (member->poll)
            member->poll(member);
}

static void ring_doorbell(struct sure_link *link)
{
    eventfd_write(domain_of(&link->port->pool)->cells[link->peer_seat].doorbell, 1);
}

/* Seats go where seats were, so there are only as many doorbells as there were seats at once. */
static uint32_t find_cell(const struct domain *domain, bool is_seat)
{
    uint32_t last_resort = SURE_CELLS;
    for (uint32_t index = 0; index < domain->cells_used; index++) {
        if (domain->cells[index].use != CELL_FREE)
            continue;
        if ((domain->cells[index].doorbell != 0) == is_seat)
            return index;
        last_resort = index;
    }
    return domain->cells_used < SURE_CELLS ? domain->cells_used : last_resort;
}

static int take_cell(struct domain *domain, uint32_t index, bool is_seat)
{
    if (index == SURE_CELLS)
        return -EBUSY;

    struct cell *cell = &domain->cells[index];
    if (is_seat && !cell->doorbell) {
        int doorbell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
        if (doorbell < 0)
            return -errno;
        cell->doorbell = doorbell;
    }
    /* Whatever a guest has written there since it was erased. */
    memset(sure_cell_at(domain->port.pool.base, index), 0, SURE_PAGE);
    cell->use = is_seat ? CELL_SEAT : CELL_LINK;
    /* A new seat leaves the next cell for its first link. */
    if (index == domain->cells_used)
        domain->cells_used = sure_min(index + 1 + is_seat, SURE_CELLS);
    return (int)index;
}

static int take_seat(struct domain *domain)
{
    return take_cell(domain, find_cell(domain, true), true);
}

/* Next to its callee if it can be, for a VM pays in time and memory for each part that it maps. */
static int take_link(const struct member *callee)
{
    struct domain *domain = callee->domain;
    uint32_t next = callee->seat + 1;
    bool is_free = next < domain->cells_used && domain->cells[next].use == CELL_FREE &&
                   !domain->cells[next].doorbell;
    return take_cell(domain, is_free ? next : find_cell(domain, false), false);
}

static void free_cell(struct domain *domain, uint32_t index)
{
    erase(domain, index * SURE_CELL_SIZE, SURE_CELL_SIZE);
    domain->cells[index].use = CELL_FREE;
    domain->cells[index].sitter = NULL;
}

int domain_open(struct domain *domain, const char *name, uint32_t number)
{
    char *label = host_format("sure-pool.%s", name); /* as /proc shows it */
    int file = memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    free(label);
    bool is_sealed = file >= 0 && ftruncate(file, SURE_POOL_SIZE) == 0 &&
                     fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) == 0;
    char *base = is_sealed ? mmap(NULL, SURE_POOL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                           : MAP_FAILED;
    if (base == MAP_FAILED) {
        int error = -errno;
        close(file);
        return error;
    }

    *domain = (struct domain){
        .name = host_format("%s", name),
        .number = number,
        .pool_file = file,
        .port = {.pool = {base, SURE_AGENT_ID},
                 .seat = &sure_cell_at(base, SURE_AGENT_SEAT)->seat,
                 .ring_doorbell = ring_doorbell},
        .cells = host_calloc(SURE_CELLS, sizeof(struct cell)),
        .next_id = SURE_AGENT_ID + 1,
        .cap = {UINT64_MAX, UINT64_MAX},
    };
    int seat = take_seat(domain);
    if (seat < 0) {
        domain_close(domain);
        return seat;
    }

    ev_io_init(&domain->doorbell, on_doorbell, domain->cells[seat].doorbell, EV_READ);
    ev_timer_init(&domain->upkeep, on_upkeep, UPKEEP_SECONDS, UPKEEP_SECONDS);
    domain->doorbell.data = domain->upkeep.data = domain;
    ev_io_start(EV_DEFAULT, &domain->doorbell);
    ev_timer_start(EV_DEFAULT, &domain->upkeep);
    return 0;
}

void domain_close(struct domain *domain)
{
    ev_io_stop(EV_DEFAULT, &domain->doorbell);
    ev_timer_stop(EV_DEFAULT, &domain->upkeep);
    for (uint32_t index = 0; index < domain->cells_used; index++)
        if (domain->cells[index].doorbell)
            close(domain->cells[index].doorbell);
    munmap(domain->port.pool.base, SURE_POOL_SIZE);
    close(domain->pool_file);
    free(domain->cells);
    free(domain->name);
}

int domain_join(struct domain *domain, struct member *member)
{
    int seat = domain->next_id ? take_seat(domain) : -EOVERFLOW;
    if (seat < 0)
        return seat;
    member->domain = domain;
    member->id = domain->next_id++;
    member->seat = seat;
    domain->cells[seat].sitter = member;
    LIST_INSERT_HEAD(&domain->members, member, entry);
    publish_wall_clock(domain);
    port_arm(&domain->port); /* each time, in case a guest has written over it */
    return 0;
}

uint32_t domain_cell_index(const struct cell *link)
{
    const struct member *end = link->ends[link->ends[LINK_CALLER] ? LINK_CALLER : LINK_CALLEE];
    return link - end->domain->cells;
}

static void tell_end(struct cell *cell, enum link_end end, enum sure_control_kind kind)
{
    const struct member *peer = cell->ends[!end];
    struct sure_control control = {
        .cell = domain_cell_index(cell),
        .peer = peer->id,
        .peer_seat = peer->seat,
        .target = end == LINK_CALLER ? cell->target : SURE_INBOUND,
        .service = cell->service,
        .parent = cell->parent,
    };
    cell->ends[end]->tell(cell->ends[end], kind, &control);
}

static int add_link(struct cell plan)
{
    struct member *caller = plan.ends[LINK_CALLER], *callee = plan.ends[LINK_CALLEE];
    if (caller->links >= caller->max_links || callee->links >= callee->max_links)
        return -EBUSY;
    int index = take_link(callee);
    if (index < 0)
        return index;
    struct cell *cell = &caller->domain->cells[index];
    plan.use = cell->use;
    plan.doorbell = cell->doorbell;
    plan.gateway_has_doorbell = cell->gateway_has_doorbell;
    *cell = plan;
    for (int end = 0; end < 2; end++) {
        cell->ends[end]->links++;
        LIST_INSERT_HEAD(&cell->ends[end]->cells[end], cell, of_end[end]);
    }
    tell_end(cell, LINK_CALLEE, SURE_CONTROL_LINK_UP);
    tell_end(cell, LINK_CALLER, SURE_CONTROL_LINK_UP);
    return 0;
}

int domain_link(struct member *caller, struct member *callee, uint32_t target, uint32_t service)
{
    return add_link((struct cell){.ends = {caller, callee}, .target = target, .service = service});
}

int domain_link_follow_ups(struct cell *parent)
{
    struct cell plan = *parent;
    plan.parent = domain_cell_index(parent);
    int error = add_link(plan);
    parent->has_follow_ups = !error;
    return error;
}

bool domain_link_is_open(const struct cell *link)
{
    return link->ends[LINK_CALLER] && link->ends[LINK_CALLEE] && !link->parent &&
           !link->is_draining;
}

void domain_drain(struct cell *link)
{
    if (!domain_link_is_open(link))
        return;
    link->is_draining = true;
    tell_end(link, LINK_CALLER, SURE_CONTROL_DRAIN);
}

static void let_go(struct member *member, uint32_t index)
{
    struct cell *cell = &member->domain->cells[index];
    for (int end = 0; end < 2; end++) {
        if (cell->ends[end] == member) {
            cell->ends[end] = NULL;
            LIST_REMOVE(cell, of_end[end]);
            member->links--;
        }
    }
    if (!cell->ends[LINK_CALLER] && !cell->ends[LINK_CALLEE])
        free_cell(member->domain, index);
}

static bool holds(const struct member *member, uint32_t index)
{
    const struct domain *domain = member->domain;
    return index < domain->cells_used && (domain->cells[index].ends[LINK_CALLER] == member ||
                                          domain->cells[index].ends[LINK_CALLEE] == member);
}

struct member *domain_peer(const struct member *member, uint32_t cell)
{
    if (!holds(member, cell))
        return NULL;
    struct member *const *ends = member->domain->cells[cell].ends;
    return ends[LINK_CALLER] == member ? ends[LINK_CALLEE] : ends[LINK_CALLER];
}

void domain_leave(struct member *member)
{
    struct domain *domain = member->domain;
    pool_sweep_owner(&domain->port.pool, member->id);
    for (int end = 0; end < 2; end++) {
        for (struct cell *cell; (cell = LIST_FIRST(&member->cells[end]));) {
            if (cell->ends[!end] && cell->ends[!end] != member)
                tell_end(cell, !end, SURE_CONTROL_LINK_DOWN);
            let_go(member, cell - domain->cells);
        }
    }
    LIST_REMOVE(member, entry);
    free_cell(domain, member->seat);
}

bool domain_unlink(struct member *member, uint32_t cell)
{
    if (!holds(member, cell) || domain_peer(member, cell))
        return false;
    let_go(member, cell);
    return true;
}

uint32_t domain_count_links(const struct member *caller, uint32_t target)
{
    uint32_t count = 0;
    const struct cell *link;
    DOMAIN_EACH_LINK (link, caller, LINK_CALLER)
        count += link->target == target && domain_link_is_open(link);
    return count;
}

bool domain_is_linked(const struct member *member, uint32_t seat)
{
    const struct cell *link;
    for (int end = 0; end < 2; end++)
        DOMAIN_EACH_LINK (link, member, end)
            if (link->ends[!end] && link->ends[!end]->seat == seat)
                return true;
    return false;
}

struct sure_seat *domain_seat(const struct member *member)
{
    return &sure_cell_at(member->domain->port.pool.base, member->seat)->seat;
}
