/* The gateway: the only way in or out of a domain. The agent starts it and gives it its orders. */
#include "coap/listener.h"
#include "events/hub.h"
#include "events/intake.h"
#include "finish.h"
#include "host/channel.h"
#include "host/host.h"
#include "http/server.h"
#include "mqtt/mqtt.h"
#include "outbound/trust.h"
#include "plane/domain.h"
#include "plane/peers.h"
#include "plane/watch.h"
#include "tcp/crew.h"
#include "tcp/stack.h"
#include "tls/tls.h"

#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum descriptors { CLIENTS_DESCRIPTORS, ALL_DESCRIPTORS };

static int obey(const struct gateway_order *order, const int fds[2])
{
    if (order->kind == GATEWAY_STACK) {
        stack_open(&order->stack);
        return fds[0] >= 0 && (write(fds[0], "", 1) < 0 || close(fds[0]) < 0) ? -errno : 0;
    }
    if (order->kind == GATEWAY_THREADS) {
        crew_start(order->threads);
        return 0;
    }
    if (order->kind == GATEWAY_LISTEN_PUBLIC)
        return http_serve(fds[0], HTTP_PUBLIC);
    if (order->kind == GATEWAY_LISTEN_COAP || order->kind == GATEWAY_LISTEN_COAPS)
        return coap_listener_open(fds[0], order->kind == GATEWAY_LISTEN_COAPS);
    if (order->kind == GATEWAY_LISTEN_OWNER)
        return http_serve(fds[0], HTTP_OWNER);
    if (order->kind == GATEWAY_LISTEN_TLS)
        return http_serve_tls(fds[0]);
    if (order->kind == GATEWAY_LISTEN_MQTT)
        return mqtt_serve(fds[0], fds[1]);
    if (order->kind == GATEWAY_LISTEN_MQTTS)
        return mqtt_serve_tls(fds[0], fds[1]);
    if (order->kind == GATEWAY_CERTIFICATE)
        return tls_update_certificate(fds[0]);
    if (order->kind >= GATEWAY_CLUSTER && order->kind <= GATEWAY_ASK_PEER)
        return peers_obey(order, fds);
    if (order->kind == GATEWAY_BOARD)
        return watch_start(&order->board, fds[0], fds[1]);
    if (order->kind == GATEWAY_OUTBOUND_RANGE)
        return trust_add_range(&order->range);
    if (order->kind == GATEWAY_OUTBOUND_AUTHORITIES)
        return trust_add_authorities(fds[0]);
    if (order->kind == GATEWAY_ROUTE)
        return routes_stage_function(order->route.name, order->route.path,
                                     service_numbered(order->route.service));
    if (order->kind == GATEWAY_HOST)
        return routes_stage_host(order->route.name);
    if (order->kind >= GATEWAY_SUBSCRIPTION && order->kind <= GATEWAY_EXPORT_SECRET)
        return spaces_stage(order->kind, &order->route);
    if (order->kind == GATEWAY_APP)
        return routes_commit(order->route.name) ? -ENOMEM : spaces_commit(order->route.name);
    if (order->kind == GATEWAY_TRIGGER)
        return triggers_pull(service_numbered(order->route.service), order->route.name);
    if (order->kind == GATEWAY_DEFAULT_APP) {
        routes_set_default(order->route.name);
        return 0;
    }
    if (order->kind == GATEWAY_FINISH) {
        finish_and_exit();
        return 0;
    }
    return domains_obey(order, fds);
}

/* The highest descriptors are for links' doorbells, however many clients come. */
static void allow_descriptors(enum descriptors which)
{
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) < 0)
        return;
    files.rlim_cur = files.rlim_max;
    if (which == CLIENTS_DESCRIPTORS)
        files.rlim_cur -= files.rlim_max / GATEWAY_DOORBELL_SHARE;
    setrlimit(RLIMIT_NOFILE, &files);
}

static void on_orders(struct ev_loop *loop, ev_io *watcher, int events)
{
    (void)loop, (void)events;
    allow_descriptors(ALL_DESCRIPTORS);
    struct gateway_order order;
    int fds[2], error;
    while (!(error = channel_receive(watcher->fd, &order, sizeof order, fds, 2)))
        if ((error = obey(&order, fds)))
            break;
    if (error == -EPIPE || error == -ECONNRESET)
        _exit(0);
    if (error != -EAGAIN)
        errx(1, "cannot follow the agent: %s", strerror(-error));
    allow_descriptors(CLIENTS_DESCRIPTORS);
}

int main(void)
{
    signal(SIGPIPE, SIG_IGN);
    host_widen_descriptor_table();
    if (fcntl(CHANNEL_CHILD_FD, F_SETFL, O_NONBLOCK) < 0)
        errx(2, "this program is part of a node; start one with `sure up`");
    if (!ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV))
        errx(1, "cannot start an event loop");

    ev_io orders;
    ev_io_init(&orders, on_orders, CHANNEL_CHILD_FD, EV_READ);
    ev_set_priority(&orders, EV_MAXPRI); /* a request that follows a deploy finds its routes */
    ev_io_start(EV_DEFAULT, &orders);
    http_request_set_desk(&events_intake);
    domains_start(CHANNEL_CHILD_FD);
    ev_run(EV_DEFAULT, 0);
    return 1;
}
