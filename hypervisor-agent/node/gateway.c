/* Runs the gateway's process, and speaks for it in each domain. */
#include "node/agent.h"

#include "app/text.h"
#include "channel.h"
#include "node/child.h"
#include "orders.h"

#include <stdio.h>
#include <string.h>

/* It is replaced at once, but no more often than this. */
#define MIN_LIFE (100 * SURE_MS)

static struct agent *agent;
static struct child child;
static ev_timer restart;
static uint64_t launched;

static void relaunch(void);

/* The gateway always reads on, so this waits only briefly. If it fails, a new one is told all. */
static void send_order(const struct gateway_order *order, const int *fds, size_t fd_count)
{
    if (channel_send(child.channel.fd, order, sizeof *order, fds, fd_count))
        child_kill(&child);
}

static void tell(struct member *member, enum sure_control_kind kind,
                 const struct sure_control *control)
{
    struct gateway_order order = {kind, member->domain->number, {.control = *control}};
    bool up = kind == SURE_CONTROL_LINK_UP;
    send_order(&order, up ? &member->domain->cells[control->peer_seat].doorbell : NULL, up);
}

static bool hear(const struct gateway_report *report)
{
    if (report->domain >= agent->domain_count)
        return false;
    struct domain *domain = &agent->domains[report->domain];
    if (report->kind != SURE_CONTROL_CONNECT)
        return function_hear_of_link(&domain->gateway, report->kind, report->control.cell);

    uint32_t target = report->control.target, number = target & ~SURE_FOLLOW_UP_LINK;
    if (number >= agent->function_count || agent->functions[number].domain != domain)
        return false;
    function_connect(&agent->functions[number], &domain->gateway, target);
    return true;
}

static void on_readable(struct child *gateway)
{
    struct gateway_report report;
    if (channel_receive(gateway->channel.fd, &report, sizeof report, NULL, 0) || !hear(&report)) {
        ev_io_stop(EV_DEFAULT, &gateway->channel);
        child_kill(gateway);
    }
}

static void on_exit_of(struct child *gateway, int status)
{
    (void)gateway, (void)status;
    text_complain("the gateway has ended; starting it again");
    for (struct domain *d = agent->domains; d < agent->domains + agent->domain_count; d++) {
        if (d->gateway.domain)
            domain_leave(&d->gateway);
        d->gateway.domain = NULL;
    }
    relaunch();
}

static bool introduce_domain(struct domain *domain)
{
    struct member *member = &domain->gateway;
    *member = (struct member){.max_links = UINT32_MAX, .tell = tell};
    if (domain_join(domain, member))
        return false;
    struct gateway_order order = {
        GATEWAY_DOMAIN, domain->number, {.member = {member->id, member->seat}}};
    send_order(&order, (int[]){domain->pool_file, domain->cells[member->seat].doorbell}, 2);
    return true;
}

static void introduce_function(const struct function *function)
{
    const struct app_function *spec = function->program.spec;
    struct gateway_order order = {
        GATEWAY_SERVICE,
        function->domain->number,
        {.service = {.timeout = spec->timeout, .max_body = spec->max_body, .kind = spec->kind}},
    };
    struct gateway_service *service = &order.service;
    service->concurrency = spec->concurrency;
    snprintf(service->app, sizeof service->app, "%s", function->program.app->name);
    snprintf(service->function, sizeof service->function, "%s", spec->name);
    snprintf(service->route, sizeof service->route, "%s", spec->route ? spec->route : "");
    snprintf(service->address, sizeof service->address, "%s", spec->address ? spec->address : "");
    send_order(&order, NULL, 0);
}

static void introduce_outbound(const struct node_outbound *outbound)
{
    struct gateway_order order = {.kind = GATEWAY_OUTBOUND_RANGE};
    for (size_t i = 0; i < outbound->range_count; i++) {
        order.range = outbound->ranges[i];
        send_order(&order, NULL, 0);
    }
    order.kind = GATEWAY_OUTBOUND_AUTHORITIES;
    if (outbound->authorities >= 0)
        send_order(&order, &outbound->authorities, 1);
}

static bool launch(void)
{
    launched = node_clock();
    child = (struct child){.readable = on_readable, .exited = on_exit_of};
    int error = child_start_own(&child, "sure-gateway");
    if (error)
        return text_complain("cannot start the gateway: %s", strerror(-error));

    introduce_outbound(agent->outbound);
    for (size_t i = 0; i < agent->domain_count; i++) {
        if (!introduce_domain(&agent->domains[i])) {
            child_kill(&child);
            return true;
        }
    }
    for (size_t i = 0; i < agent->function_count; i++)
        introduce_function(&agent->functions[i]);
    /* Last, so that no request comes before its route. */
    send_order(&(struct gateway_order){.kind = GATEWAY_LISTEN_PUBLIC}, &agent->public_listener, 1);
    send_order(&(struct gateway_order){.kind = GATEWAY_LISTEN_OWNER}, &agent->owner_listener, 1);
    return true;
}

static void relaunch(void)
{
    if (node_clock() >= launched + MIN_LIFE && launch())
        return;
    ev_timer_set(&restart, seconds_until(launched + MIN_LIFE, node_clock()), 0);
    ev_timer_start(EV_DEFAULT, &restart);
}

static void on_restart(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    relaunch();
}

bool gateway_start(struct agent *owner)
{
    agent = owner;
    ev_init(&restart, on_restart);
    return launch();
}

void gateway_kill(void)
{
    child_kill(&child);
}
