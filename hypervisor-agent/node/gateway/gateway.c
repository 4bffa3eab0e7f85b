/* Runs the gateway's process, and speaks for it in each domain. */
#include "node/agent.h"

#include "app/text.h"
#include "contract/orders.h"
#include "host/channel.h"
#include "node/child.h"
#include "node/cluster/cluster.h"
#include "node/gateway/certificates.h"
#include "node/gateway/datagram.h"
#include "node/gateway/stack.h"
#include "node/monitoring/journal.h"

#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

/* It is replaced at once, but no more often than this. */
#define MIN_LIFE (100 * SURE_MS)

static uint64_t doorbells_lent;
static struct child child;
static ev_timer restart;
static uint64_t launched;
static bool is_finishing;

static void relaunch(void);

/* The gateway always reads on, so this waits only briefly. If it fails, a new one is told all. */
void gateway_send(const struct gateway_order *order, const int *fds, size_t fd_count)
{
    if (ev_is_active(&child.process) &&
        channel_send(child.channel.fd, order, sizeof *order, fds, fd_count))
        child_kill(&child);
}

void gateway_order(const struct gateway_order *order)
{
    gateway_send(order, NULL, 0);
}

bool gateway_is_behind(void)
{
    int unread;
    return ev_is_active(&child.process) && !ioctl(child.channel.fd, SIOCOUTQ, &unread) && unread;
}

bool gateway_can_ring(const struct member *member)
{
    struct rlimit files;
    return member->domain->cells[member->seat].gateway_has_doorbell ||
           (!getrlimit(RLIMIT_NOFILE, &files) &&
            doorbells_lent < files.rlim_max / GATEWAY_DOORBELL_SHARE);
}

static void tell(struct member *member, enum sure_control_kind kind,
                 const struct sure_control *control)
{
    struct gateway_order order = {kind, member->domain->number, {.control = *control}};
    if (kind == SURE_CONTROL_LINK_UP)
        order.control.account = accounts_for_link(member, control);
    struct cell *seat = &member->domain->cells[control->peer_seat];
    bool lends = kind == SURE_CONTROL_LINK_UP && !seat->gateway_has_doorbell;
    seat->gateway_has_doorbell |= lends;
    doorbells_lent += lends;
    gateway_send(&order, &seat->doorbell, lends);
}

static bool hear(const struct gateway_report *report)
{
    if (report->domain >= agent.domain_count)
        return false;
    if (!agent.domains[report->domain])
        return true; /* it crossed the word of that domain's end */
    struct member *member = &agent.domains[report->domain]->gateway;
    return report->kind == SURE_CONTROL_CONNECT
               ? linking_connect(member, &report->control)
               : linking_hear(member, report->kind, report->control.cell);
}

static void on_readable(struct child *gateway)
{
    struct gateway_report report;
    if (channel_receive(gateway->channel.fd, &report, sizeof report, NULL, 0) || !hear(&report)) {
        ev_io_stop(EV_DEFAULT, &gateway->channel);
        child_kill(gateway);
    }
}

static void take_back_doorbells(struct domain *domain)
{
    for (struct cell *seat = domain->cells; seat < domain->cells + domain->cells_used; seat++) {
        doorbells_lent -= seat->gateway_has_doorbell;
        seat->gateway_has_doorbell = false;
    }
}

static void on_exit_of(struct child *gateway, int status)
{
    (void)gateway, (void)status;
    if (is_finishing) {
        ev_break(EV_DEFAULT, EVBREAK_ALL);
        return;
    }
    text_complain("the gateway has ended; starting it again");
    EACH_DOMAIN (domain) {
        if (domain->gateway.domain)
            domain_leave(&domain->gateway);
        domain->gateway.domain = NULL;
        take_back_doorbells(domain);
    }
    relaunch();
}

void gateway_introduce_domain(struct domain *domain)
{
    struct member *member = &domain->gateway;
    *member = (struct member){.max_links = UINT32_MAX, .tell = tell};
    if (!ev_is_active(&child.process))
        return;
    if (domain_join(domain, member)) {
        child_kill(&child);
        return;
    }
    struct gateway_order order = {
        GATEWAY_DOMAIN, domain->number, {.member = {member->id, member->seat}}};
    gateway_send(&order, (int[]){domain->pool_file, domain->cells[member->seat].doorbell}, 2);
}

void gateway_end_domain(struct domain *domain)
{
    take_back_doorbells(domain);
    gateway_order(&(struct gateway_order){.kind = GATEWAY_DOMAIN_END, .domain = domain->number});
}

void gateway_send_route(enum gateway_order_kind kind, const char *name, const char *path,
                        uint32_t service)
{
    struct gateway_order order = {.kind = kind, .route.service = service};
    snprintf(order.route.name, sizeof order.route.name, "%s", name);
    snprintf(order.route.path, sizeof order.route.path, "%s", path ? path : "");
    gateway_order(&order);
}

void gateway_introduce_routes(const struct site *site)
{
    const struct release *live = site->live;
    for (size_t i = 0; live && i < live->app.function_count; i++)
        gateway_send_route(GATEWAY_ROUTE, live->app.functions[i].name, live->app.functions[i].route,
                           live->functions[i].service->number);
    for (size_t i = 0; live && i < live->app.host_count; i++)
        gateway_send_route(GATEWAY_HOST, live->app.hosts[i], NULL, 0);
    if (live)
        events_introduce(live);
    gateway_send_route(GATEWAY_APP, site->name, NULL, 0);
}

void gateway_introduce_default(void)
{
    const struct site *site = NULL, *each;
    TAILQ_FOREACH (each, &agent.sites, entry)
        if (each->live && !each->live->app.host_count &&
            (!site || each->rank < site->rank ||
             (each->rank == site->rank && strcmp(each->name, site->name) < 0)))
            site = each;
    gateway_send_route(GATEWAY_DEFAULT_APP, site ? site->name : "", NULL, 0);
}

static void introduce_outbound(const struct node_outbound *outbound)
{
    struct gateway_order order = {.kind = GATEWAY_OUTBOUND_RANGE};
    for (size_t i = 0; i < outbound->range_count; i++) {
        order.range = outbound->ranges[i];
        gateway_send(&order, NULL, 0);
    }
    order.kind = GATEWAY_OUTBOUND_AUTHORITIES;
    if (outbound->authorities >= 0)
        gateway_send(&order, &outbound->authorities, 1);
}

static void send_certificate(int file)
{
    gateway_send(&(struct gateway_order){.kind = GATEWAY_CERTIFICATE}, &file, 1);
}

static void introduce_board(const struct node_monitoring *monitoring)
{
    int fds[] = {-1, journal_pipe()};
    accounts_board(&fds[0]);
    gateway_send(
        &(struct gateway_order){GATEWAY_BOARD, .board = {monitoring->otlp, monitoring->sample}},
        fds, 2);
}

static bool launch(void)
{
    launched = node_clock();
    child = (struct child){.readable = on_readable, .exited = on_exit_of};
    int error = child_start_own(&child, stack_gateway());
    if (error)
        return text_complain("cannot start the gateway: %s", strerror(-error));
    if (!stack_introduce())
        return false;

    gateway_order(
        &(struct gateway_order){GATEWAY_THREADS, .threads = agent.loader.options->gateway_threads});
    introduce_board(&agent.loader.options->monitoring);
    introduce_outbound(&agent.loader.options->outbound);
    EACH_DOMAIN (domain)
        gateway_introduce_domain(domain);
    service_introduce_all();
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry)
        gateway_introduce_routes(site);
    gateway_introduce_default();
    cluster_introduce();
    /* Last, so that no request comes before its route. */
    datagram_hand_over();
    gateway_send(&(struct gateway_order){.kind = GATEWAY_LISTEN_PUBLIC}, &agent.public_listener, 1);
    gateway_send(&(struct gateway_order){.kind = GATEWAY_LISTEN_OWNER}, &agent.owner_listener, 1);
    const struct node_options *options = agent.loader.options;
    if (options->tls_host || options->mqtts_host)
        certificates_follow(send_certificate);
    if (options->tls_host)
        gateway_send(&(struct gateway_order){.kind = GATEWAY_LISTEN_TLS}, &agent.tls_listener, 1);
    if (options->mqtt_host)
        gateway_send(&(struct gateway_order){.kind = GATEWAY_LISTEN_MQTT},
                     (int[]){agent.mqtt_listener, options->state}, 2);
    if (options->mqtts_host)
        gateway_send(&(struct gateway_order){.kind = GATEWAY_LISTEN_MQTTS},
                     (int[]){agent.mqtts_listener, options->state}, 2);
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

bool gateway_start(void)
{
    ev_init(&restart, on_restart);
    return launch();
}

void gateway_finish(void)
{
    is_finishing = true;
    if (!ev_is_active(&child.process))
        ev_break(EV_DEFAULT, EVBREAK_ALL);
    gateway_order(&(struct gateway_order){.kind = GATEWAY_FINISH});
}

void gateway_kill(void)
{
    child_kill(&child);
}
