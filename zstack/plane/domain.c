/* Ties the domains' ports to the event loop and to the agent. */
#include "plane/domain.h"

#include "host/channel.h"
#include "plane/builtin.h"
#include "plane/peers.h"

#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

#define CALLS_SIZE (CALLER_MAX_CALLS * sizeof(struct sure_call))
/* For so long each turn looks for a domain's replies. Slow ones must not tax every other's. */
#define WATCH_TIME (2 * SURE_MS)
/* How often a domain that has ended looks whether its last bodies have gone. */
#define LAST_BODY_PERIOD SURE_SECOND

struct table {
    void **items;
    uint32_t count;
};

static struct table domains, services;
static TAILQ_HEAD(, domain) active = TAILQ_HEAD_INITIALIZER(active);
static bool has_new_work;

static ev_io agent_writable;
static ev_prepare before_poll;
static ev_check after_poll;
static ev_idle more_to_do; /* while it is active, the loop does not sleep */

/* A new gateway is not told of what has ended, so its numbers have gaps. */
static void *table_add(struct table *table, uint32_t number, size_t size)
{
    if (number >= table->count) {
        void **items = reallocarray(table->items, number + 1, sizeof *items);
        if (!items)
            return NULL;
        table->items = items;
        while (table->count <= number)
            items[table->count++] = NULL;
    }
    return table->items[number] = calloc(1, size);
}

void domain_activate(struct domain *domain)
{
    if (!domain->active)
        TAILQ_INSERT_TAIL(&active, domain, entry);
    domain->active = true;
    has_new_work = domain->has_new_work = true;
}

bool domains_are_busy(void)
{
    for (uint32_t number = 0; number < domains.count; number++) {
        const struct domain *domain = domains.items[number];
        if (domain && (domain->active || caller_is_busy(&domain->caller)))
            return true;
    }
    return false;
}

static void set_timer(struct domain *domain, uint64_t due, uint64_t now)
{
    if (due == SURE_NEVER || (ev_is_active(&domain->timer) && domain->timer_due <= due))
        return;
    ev_timer_stop(EV_DEFAULT, &domain->timer);
    ev_timer_set(&domain->timer, seconds_until(due, now), 0);
    ev_timer_start(EV_DEFAULT, &domain->timer);
    domain->timer_due = due;
}

/*
 * Clients may still hold its services, so those and the domain stay, and fail what comes. Returns
 * false while it has bodies, such as a reply that a client is slow to read.
 */
static bool let_go_of_pool(struct domain *domain)
{
    static struct sure_seat nobodys;
    if (domain->bodies || !domain->port.pool.base)
        return !domain->bodies;
    munmap(domain->port.pool.base, SURE_POOL_SIZE);
    munmap(domain->caller.calls, CALLS_SIZE);
    domain->port = (struct sure_port){.seat = &nobodys};
    domain->caller = (struct sure_caller){.port = &domain->port};
    caller_init(&domain->caller);
    return true;
}

/*
 * Sends this turn's requests as one batch, and is the last look at the rings before a sleep. What
 * it completes may start more, so then the loop goes round again.
 */
static void pump(struct ev_loop *loop, ev_prepare *watcher, int events)
{
    (void)watcher, (void)events;
    uint64_t now = node_clock();
    has_new_work = false;
    for (struct domain *domain = TAILQ_FIRST(&active), *next; domain; domain = next) {
        if (domain->has_new_work)
            domain->worked_at = now;
        domain->has_new_work = false;
        /* A function that takes our core as it wakes then answers without a doorbell. */
        port_disarm(&domain->port);
        exchanges_send(domain, now);
        port_flush(&domain->port);

        port_arm(&domain->port);
        bool settled = bridges_pump(domain, now);
        uint64_t due = exchanges_send(domain, now);
        port_flush(&domain->port);
        exchanges_complete(domain, now);
        port_flush(&domain->port);

        next = TAILQ_NEXT(domain, entry);
        bool has_more = !settled || !TAILQ_EMPTY(&domain->backlog);
        if (has_more || caller_is_busy(&domain->caller)) {
            set_timer(domain, sure_min(due, domain->caller.next_deadline), now);
            has_more |= now < domain->worked_at + WATCH_TIME || ev_is_active(&agent_writable);
        } else if (domain->has_ended && !let_go_of_pool(domain)) {
            set_timer(domain, now + LAST_BODY_PERIOD, now);
        }
        if (!has_more && !domain->has_new_work) {
            /* It stays armed, so a reply or a call out of it still rings the doorbell. */
            TAILQ_REMOVE(&active, domain, entry);
            domain->active = false;
        }
    }
    /* Last, when callers can see that their requests were taken, and will not send them again. */
    if (peers_flush() || has_new_work)
        ev_idle_start(loop, &more_to_do);
    else
        ev_idle_stop(loop, &more_to_do);
}

/* While the gateway is awake, no guest need pay for a doorbell. */
static void wake_up(struct ev_loop *loop, ev_check *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    struct domain *domain;
    TAILQ_FOREACH (domain, &active, entry)
        port_disarm(&domain->port);
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int events)
{
    (void)loop, (void)events;
    domain_activate(watcher->data);
}

/* It need only end the loop's sleep: `pump` follows. */
static void on_idle(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
}

static void on_doorbell(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    eventfd_t count;
    eventfd_read(watcher->fd, &count);
    domain_activate(watcher->data);
}

static void on_agent_writable(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)events;
    ev_io_stop(loop, watcher);
}

bool domain_tell_agent(struct domain *domain, enum sure_control_kind kind,
                       const struct sure_control *control)
{
    struct gateway_report report = {kind, domain->number, *control};
    if (channel_send(agent_writable.fd, &report, sizeof report, NULL, 0) == 0)
        return true;
    ev_io_start(EV_DEFAULT, &agent_writable);
    return false;
}

static bool tell_agent(struct sure_caller *caller, enum sure_control_kind kind,
                       const struct sure_control *control)
{
    return domain_tell_agent((struct domain *)caller->port, kind, control);
}

static void ring_doorbell(struct sure_link *link)
{
    const struct domain *domain = (struct domain *)link->port;
    if (!domain->has_ended)
        eventfd_write(domain->peer_doorbells[link->peer_seat], 1);
}

static void dispose(struct sure_outbound *outbound)
{
    free(outbound);
}

static int add_domain(const struct gateway_order *order, int pool, int doorbell)
{
    /* Steps are aligned, so that each can be a huge page. */
    char *room = mmap(NULL, SURE_POOL_SIZE + SURE_STEP, PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return -errno;
    size_t before = -(uintptr_t)room % SURE_STEP;
    char *base = mmap(room + before, SURE_POOL_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                      pool, 0);
    if (base == MAP_FAILED)
        return -errno;
    if (before)
        munmap(room, before);
    munmap(base + SURE_POOL_SIZE, SURE_STEP - before);
    close(pool);
    /* Mapped rather than allocated, so that only the slots in use take memory. */
    struct sure_call *calls = mmap(NULL, CALLS_SIZE, PROT_READ | PROT_WRITE,
                                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    struct domain *domain = table_add(&domains, order->domain, sizeof *domain);
    if (calls == MAP_FAILED || !domain ||
        !(domain->peer_doorbells = calloc(SURE_CELLS, sizeof(int))))
        return -ENOMEM;

    domain->number = order->domain;
    domain->port = (struct sure_port){
        .pool = {base, order->member.id},
        .seat = &sure_cell_at(base, order->member.seat)->seat,
        .ring_doorbell = ring_doorbell,
    };
    domain->caller = (struct sure_caller){
        .port = &domain->port,
        .calls = calls,
        .capacity = CALLER_MAX_CALLS,
        .tell_agent = tell_agent,
        .dispose = dispose,
    };
    caller_init(&domain->caller);
    TAILQ_INIT(&domain->backlog);
    TAILQ_INIT(&domain->bridges);
    ev_init(&domain->timer, on_timer);
    ev_io_init(&domain->doorbell, on_doorbell, doorbell, EV_READ);
    domain->doorbell.data = domain->timer.data = domain;
    ev_io_start(EV_DEFAULT, &domain->doorbell);
    return 0;
}

static void end_domain(struct domain *domain)
{
    ev_io_stop(EV_DEFAULT, &domain->doorbell);
    close(domain->doorbell.fd);
    for (uint32_t seat = 0; seat < SURE_CELLS; seat++)
        if (domain->peer_doorbells[seat])
            close(domain->peer_doorbells[seat]);
    free(domain->peer_doorbells);
    domain->has_ended = true;
    domain_activate(domain);
}

static int add_service(struct domain *domain, const struct gateway_service *order)
{
    struct twins {
        struct service requests, follow_ups;
        struct sure_target target;
    } *twins = table_add(&services, order->number, sizeof *twins);
    if (!twins)
        return -ENOMEM;
    twins->target.number = order->number;
    struct service *service = &twins->requests;
    service->domain = domain;
    service->target = &twins->target;
    memcpy(service->app, order->app, sizeof service->app);
    memcpy(service->function, order->function, sizeof service->function);
    int error = builtin_open(service, order);

    twins->follow_ups = *service;
    service->follow_ups = service->builtin ? service : &twins->follow_ups;
    TAILQ_INIT(&service->waiting);
    TAILQ_INIT(&twins->follow_ups.waiting);
    return error;
}

static int set_service(struct domain *domain, const struct gateway_service *order)
{
    int error = service_numbered(order->number) ? 0 : add_service(domain, order);
    if (error)
        return error;
    struct service *service = services.items[order->number];
    service->timeout = service->follow_ups->timeout = order->timeout;
    service->max_body = service->follow_ups->max_body = order->max_body;
    service->watch = order->watch;
    return 0;
}

static void end_service(struct service *service)
{
    service->has_ended = service->follow_ups->has_ended = true;
    service->watch.rate.cost = 0; /* its word is in the pool */
    builtin_close(service);
    domain_activate(service->domain);
}

struct service *service_follow_ups(struct service *service)
{
    return service->follow_ups;
}

struct service *service_numbered(uint32_t number)
{
    return number < services.count ? services.items[number] : NULL;
}

static int add_link(struct service *service, const struct sure_control *up)
{
    struct sure_outbound *outbound = malloc(sizeof *outbound);
    if (!outbound)
        return -ENOMEM;
    caller_link_up(&service->domain->caller, outbound, service->target, up);
    return 0;
}

int domains_obey(const struct gateway_order *order, const int fds[2])
{
    if (order->kind == GATEWAY_DOMAIN)
        return add_domain(order, fds[0], fds[1]);
    struct domain *domain = domains.items[order->domain];
    if (order->kind == GATEWAY_SERVICE)
        return set_service(domain, &order->service);

    if (order->kind == GATEWAY_SERVICE_END) {
        end_service(service_numbered(order->service.number));
        return 0;
    }
    if (order->kind == GATEWAY_DOMAIN_END) {
        end_domain(domain);
        return 0;
    }
    const struct sure_control *control = &order->control;
    if (order->kind == SURE_CONTROL_LINK_UP && !domain->peer_doorbells[control->peer_seat]) {
        if (fds[0] < 0)
            return -EMFILE; /* a new gateway starts without clients or links */
        domain->peer_doorbells[control->peer_seat] = fds[0];
    }
    domain_activate(domain);
    if (control->target == SURE_INBOUND) {
        if (order->kind != SURE_CONTROL_LINK_UP) {
            bridge_hear(domain, order->kind, control);
            return 0;
        }
        struct service *callee = service_numbered(control->service);
        return bridge_up(domain, control->parent ? callee->follow_ups : callee, control);
    }

    struct service *service = service_numbered(control->target);
    if (order->kind == SURE_CONTROL_LINK_UP)
        return add_link(service, control);
    caller_hear(&domain->caller, service->target, order->kind, control);
    return 0;
}

void domains_start(int channel)
{
    ev_io_init(&agent_writable, on_agent_writable, channel, EV_WRITE);
    ev_idle_init(&more_to_do, on_idle);
    ev_prepare_init(&before_poll, pump);
    ev_set_priority(&before_poll, EV_MINPRI);
    ev_prepare_start(EV_DEFAULT, &before_poll);
    ev_check_init(&after_poll, wake_up);
    ev_set_priority(&after_poll, EV_MAXPRI);
    ev_check_start(EV_DEFAULT, &after_poll);
}
