/* A node from start to end. */
#include "node/node.h"

#include "app/text.h"
#include "host/host.h"
#include "log/outlet.h"
#include "node/agent.h"
#include "node/backtrace.h"
#include "node/child.h"
#include "node/cluster/cluster.h"
#include "node/gateway/certificates.h"
#include "node/gateway/datagram.h"
#include "node/monitoring/monitoring.h"
#include "state/ledger.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

/* `ready` waits for snapshots, so that first requests are quick, but not for one that hangs. */
#define WARM_UP_PATIENCE (3 * SURE_SECOND)
#define WARM_UP_LOOK_SECONDS 0.001
#define GRACE_SECONDS 10

struct agent agent = {.sites = TAILQ_HEAD_INITIALIZER(agent.sites)};
static ev_timer warm_up;
static uint64_t ready_by;

bool node_check(const struct node_options *options)
{
    child_reserve_slots();
    agent.loader.options = options;
    agent.loader.backend = backend_choose(options, &agent.loader.has_keys);
    return agent.loader.backend && ledger_open(options->state_path) &&
           (!(options->tls_host || options->mqtts_host) ||
            certificates_load(options->certificates));
}

/* One app that cannot be loaded does not keep the others down. */
static bool restore(void)
{
    struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry) {
        site->is_wanted = true;
        site_reconcile(site);
    }
    return true;
}

static bool serve_for_now(const json_t *record)
{
    struct site *site = site_named(commands_text(record, RECORD_APP));
    json_t *dossier = change_begin(site);
    if (!dossier || !change_add_version(dossier, record, true)) {
        json_decref(dossier);
        return false;
    }
    site->is_wanted = true;
    return site_adopt(site, dossier, record, NULL) && site->live;
}

static bool deploy_all(const json_t *records)
{
    bool ok = site_read_all() && cluster_open() && (records || restore());
    for (size_t i = 0; ok && i < json_array_size(records); i++)
        ok = serve_for_now(json_array_get(records, i));
    if (ok)
        change_name_missing_callees();
    return ok;
}

static bool open_listeners(const struct node_options *options)
{
    agent.public_listener =
        listen_on_network("--listen", options->listen_host, options->listen_port);
    if (options->tls_host)
        agent.tls_listener = listen_on_network("--tls", options->tls_host, options->tls_port);
    if (options->mqtt_host)
        agent.mqtt_listener = listen_on_network("--mqtt", options->mqtt_host, options->mqtt_port);
    if (options->mqtts_host)
        agent.mqtts_listener =
            listen_on_network("--mqtts", options->mqtts_host, options->mqtts_port);
    return agent.public_listener >= 0 && agent.tls_listener >= 0 && agent.mqtt_listener >= 0 &&
           agent.mqtts_listener >= 0 &&
           (agent.owner_listener = listen_in_folder(options->state, NODE_INVOKE_SOCKET)) >= 0 &&
           (agent.control_listener = listen_in_folder(options->state, NODE_CONTROL_SOCKET)) >= 0;
}

static void on_grace_over(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)timer, (void)events;
    text_complain("ending with requests that were still open %d s after SIGTERM", GRACE_SECONDS);
    ev_break(loop, EVBREAK_ALL);
}

/* A client that is refused knows that it may try elsewhere. */
static void refuse_new_clients(void)
{
    const int listeners[] = {agent.public_listener, agent.tls_listener, agent.mqtt_listener,
                             agent.mqtts_listener};
    for (size_t i = 0; i < sizeof listeners / sizeof *listeners; i++)
        if (listeners[i])
            shutdown(listeners[i], SHUT_RD);
}

/* A first SIGTERM lets open requests finish. */
static void on_stop_signal(struct ev_loop *loop, ev_signal *watcher, int events)
{
    (void)events;
    static ev_timer grace;
    if (watcher->signum != SIGTERM || ev_is_active(&grace)) {
        ev_break(loop, EVBREAK_ALL);
        return;
    }
    ev_timer_stop(loop, &warm_up);
    refuse_new_clients();
    gateway_finish();
    ev_timer_init(&grace, on_grace_over, GRACE_SECONDS, 0);
    ev_timer_start(loop, &grace);
}

static bool prepare_process(void)
{
    static const int stop_signals[] = {SIGINT, SIGTERM, SIGHUP};
    static ev_signal watchers[sizeof stop_signals / sizeof stop_signals[0]];

    /* The usual soft limit suits select(), not a server. The gateway inherits this. */
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
    host_widen_descriptor_table();
    signal(SIGPIPE, SIG_IGN);

    if (!ev_default_loop(EVBACKEND_EPOLL | EVFLAG_NOENV))
        return text_complain("cannot start an event loop");
    for (size_t i = 0; i < sizeof watchers / sizeof watchers[0]; i++) {
        ev_signal_init(&watchers[i], on_stop_signal, stop_signals[i]);
        ev_signal_start(EV_DEFAULT, &watchers[i]);
    }
    return true;
}

static void end_instances(const struct release *release)
{
    EACH_FUNCTION (function, release) {
        struct instance *instance;
        TAILQ_FOREACH (instance, &function->instances, sibling) {
            instance_dismiss(instance);
            instance->member.poll(&instance->member);
            log_flush(&instance->output);
        }
    }
}

static void shut_down(const struct node_options *options)
{
    unlinkat(options->state, NODE_CONTROL_SOCKET, 0);
    unlinkat(options->state, NODE_INVOKE_SOCKET, 0);
    if (options->companion)
        kill(options->companion, SIGTERM);
    cluster_leave();
    gateway_kill();
    backtrace_cancel_all();
    backend_close();
    const struct site *site;
    const struct release *release;
    TAILQ_FOREACH (site, &agent.sites, entry)
        LIST_FOREACH (release, &site->releases, entry)
            end_instances(release);
    while (wait(NULL) > 0 || errno == EINTR)
        continue;
    cpu_share_close();
}

static void announce(FILE *stream, const char *scheme, int listener)
{
    char *url = listen_url(scheme, listener);
    fprintf(stream, "ready %s\n", url);
    fflush(stream);
    free(url);
}

static void on_warm_up(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    if ((site_is_warming() || cluster_is_joining() || gateway_is_behind()) &&
        node_clock() < ready_by)
        return;
    ev_timer_stop(loop, timer);
    datagram_announce();
    if (agent.loader.options->tls_host)
        announce(stderr, "https", agent.tls_listener);
    if (agent.loader.options->mqtt_host)
        announce(stderr, "mqtt", agent.mqtt_listener);
    if (agent.loader.options->mqtts_host)
        announce(stderr, "mqtts", agent.mqtts_listener);
    announce(stdout, "http", agent.public_listener);
    if (agent.loader.options->companion)
        kill(agent.loader.options->companion, SIGUSR1);
}

int node_run(const struct node_options *options, const json_t *records)
{
    cpu_share_open();
    bool started = prepare_process() && log_file_start(options->state) &&
                   loader_read_runtime(&agent.loader) && deploy_all(records) &&
                   open_listeners(options) && datagram_reserve(options) &&
                   monitoring_open(&options->monitoring) && outlet_open() && gateway_start();
    if (started) {
        control_start();
        cluster_start();
        ready_by = node_clock() + WARM_UP_PATIENCE;
        ev_timer_init(&warm_up, on_warm_up, 0, WARM_UP_LOOK_SECONDS);
        ev_timer_start(EV_DEFAULT, &warm_up);
        ev_run(EV_DEFAULT, 0);
    }
    shut_down(options);
    log_file_stop();
    monitoring_close();
    outlet_close();
    return started ? EXIT_SUCCESS : EXIT_FAILURE;
}
