/* Who is in the cluster, and this node's own way in and out. */
#include "node/cluster/inner.h"

#include "app/files.h"
#include "app/name.h"
#include "app/text.h"
#include "host/host.h"
#include "node/cluster/seal.h"
#include "state/dossier.h"

#include <errno.h>
#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define JOINING_SECONDS 0.01
#define CATCH_UP_SECONDS 3

_Static_assert(SEAL_KEY_SIZE == GATEWAY_KEY_SIZE, "the links' key is derived like any other");

struct peer_list peers = TAILQ_HEAD_INITIALIZER(peers);
struct peer *self;
static int listener, key_file;
static bool has_caught_up, has_moved;
static ev_timer upkeep;

static const struct node_cluster *options(void)
{
    return &agent.loader.options->cluster;
}

bool cluster_is_on(void)
{
    return agent.loader.options && options()->etcd;
}

struct peer *peer_named(const char *name)
{
    struct peer *peer = TAILQ_FIRST(&peers);
    while (peer && strcmp(peer->name, name) != 0)
        peer = TAILQ_NEXT(peer, entry);
    return peer;
}

bool peer_is_usable(const struct peer *peer)
{
    return peer && peer->joined && peer->is_ready && !peer->is_drained;
}

static struct peer *peer_for(const char *name)
{
    static uint32_t count;
    struct peer *peer = peer_named(name), *after = TAILQ_FIRST(&peers);
    if (peer)
        return peer;
    peer = host_calloc(1, sizeof *peer);
    *peer = (struct peer){.name = host_format("%s", name), .address = host_format("%s", "")};
    peer->number = self ? count++ : UINT32_MAX;
    while (after && strcmp(after->name, name) < 0)
        after = TAILQ_NEXT(after, entry);
    if (after)
        TAILQ_INSERT_BEFORE(after, peer, entry);
    else
        TAILQ_INSERT_TAIL(&peers, peer, entry);
    return peer;
}

static void introduce_peer(const struct peer *peer)
{
    struct gateway_order order = {.kind = GATEWAY_PEER,
                                  .peer = {.number = peer->number, .port = peer->port}};
    snprintf(order.peer.name, sizeof order.peer.name, "%s", peer->name);
    snprintf(order.peer.address, sizeof order.peer.address, "%s",
             peer->joined ? peer->address : "");
    if (peer != self)
        gateway_order(&order);
}

struct peer *peer_known(const char *name)
{
    struct peer *peer = peer_named(name);
    if (!peer)
        introduce_peer(peer = peer_for(name));
    return peer;
}

static void hear_of_node(struct peer *peer, struct mirror_entry entry)
{
    if (peer != self && !peer->joined != !entry.value)
        text_complain("node %s has %s", peer->name, entry.value ? "joined" : "left");
    peer->joined = entry.value ? entry.created : 0;
    peer->is_ready = json_is_true(json_object_get(entry.value, "ready"));
    if (!entry.value || peer == self)
        return;
    free(peer->address);
    peer->address = host_format("%s", commands_text(entry.value, "address"));
    peer->port = dossier_number(entry.value, "port");
    peer->cores = dossier_number(entry.value, "cores");
    peer->memory = dossier_number(entry.value, "memory");
}

static const char *after(const char *key, const char *prefix)
{
    return strncmp(key, prefix, strlen(prefix)) ? NULL : key + strlen(prefix);
}

static void on_change(const char *key, struct mirror_entry entry)
{
    const char *name;
    if ((name = after(key, KEY_APPS))) {
        dossiers_hear(name, entry.value, entry.revision);
        return;
    }
    if ((name = after(key, KEY_NODES)) && name_is_valid(&name_of_app, name)) {
        hear_of_node(peer_known(name), entry);
        introduce_peer(peer_known(name));
    } else if ((name = after(key, KEY_DRAINED)) && name_is_valid(&name_of_app, name)) {
        peer_known(name)->is_drained = entry.value;
    }
    has_moved = true;
}

static void on_settled(bool is_all)
{
    dossiers_take_heard(is_all);
    if (has_moved) {
        steering_update();
        cluster_plan_soon();
    }
    has_moved = false;
}

static void announce(void)
{
    char *key = host_format(KEY_NODES "%s", self->name);
    mirror_announce(key, json_pack("{ss si sI sI sb}", "address", self->address, "port", self->port,
                                   "cores", (json_int_t)self->cores, "memory",
                                   (json_int_t)self->memory, "ready", has_caught_up));
    free(key);
}

static void on_upkeep(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    if (!has_caught_up && (!self->joined || site_is_warming()))
        return;
    dossiers_catch_up();
    if (has_caught_up)
        return;
    has_caught_up = true;
    announce();
    timer->repeat = CATCH_UP_SECONDS;
    ev_timer_again(loop, timer);
}

bool cluster_is_joining(void)
{
    return cluster_is_on() && !self->is_ready;
}

static bool listen_for_peers(void)
{
    if ((listener = listen_on_network("--peer-listen", options()->host, options()->port)) < 0)
        return false;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    listen_address(listener, host, port);
    if (!strcmp(host, "0.0.0.0") || !strcmp(host, "::"))
        return text_complain("--peer-listen tells other nodes where this one is; give it one of "
                             "this host's own addresses");
    free(self->address);
    self->address = host_format("%s", host);
    self->port = options()->forwarded_port ? options()->forwarded_port : strtoul(port, NULL, 10);
    return true;
}

static bool make_key_file(void)
{
    unsigned char key[SEAL_KEY_SIZE];
    seal_derive("links", key);
    key_file = memfd_create("sure-key", MFD_CLOEXEC);
    return (key_file >= 0 && pwrite(key_file, key, sizeof key, 0) == sizeof key) ||
           text_complain("cannot pass the cluster's key on: %s", strerror(errno));
}

/* An entry at this node's own address is what it left behind when it was killed. */
static bool check_name(void)
{
    char *key = host_format(KEY_NODES "%s", self->name);
    const json_t *entry = mirror_get(key).value;
    free(key);
    const char *address = commands_text(entry, "address");
    int64_t port = dossier_number(entry, "port");
    return !entry || (!strcmp(address, self->address) && port == self->port) ||
           text_complain("the cluster has a node %s at %s port %ld; choose another --node, or if "
                         "that has just died, wait 5 s",
                         self->name, address, port);
}

static bool has_been_a_member(void)
{
    const struct site *site;
    TAILQ_FOREACH (site, &agent.sites, entry)
        if (json_object_get(site->dossier, DOSSIER_REVISION))
            return true;
    return false;
}

/* Its stores would be other than those of the app's home, and its changes lost when it rejoins. */
static bool check_alone(void)
{
    return !has_been_a_member() || text_complain("this state folder belongs to a cluster; start it "
                                                 "with --etcd, or choose another --state");
}

bool cluster_open(void)
{
    static const struct mirror_listener hearing = {on_change, on_settled};
    if (!cluster_is_on())
        return check_alone();
    self = peer_for(options()->name);
    self->cores = options()->cores;
    self->memory = options()->memory;
    enum mirror_state state = mirror_open(options(), &hearing);
    if (state == MIRROR_REFUSED || (state == MIRROR_UNREACHABLE && !has_been_a_member()))
        return false;
    return listen_for_peers() && make_key_file() && check_name() && dossiers_check();
}

void cluster_start(void)
{
    if (!cluster_is_on())
        return;
    announce();
    mirror_start();
    planner_start();
    ev_timer_init(&upkeep, on_upkeep, JOINING_SECONDS, JOINING_SECONDS);
    ev_timer_start(EV_DEFAULT, &upkeep);
}

void cluster_leave(void)
{
    mirror_stop();
}

void cluster_introduce(void)
{
    if (!cluster_is_on())
        return;
    struct gateway_order order = {.kind = GATEWAY_CLUSTER, .cluster.encrypts = options()->encrypts};
    snprintf(order.cluster.name, sizeof order.cluster.name, "%s", self->name);
    snprintf(order.cluster.control, sizeof order.cluster.control, "%s",
             agent.loader.options->state_path);
    lseek(key_file, 0, SEEK_SET);
    gateway_send(&order, (int[]){key_file, listener}, 2);
    const struct peer *peer;
    for (uint32_t number = 0, found = true; found; number++) {
        found = false;
        TAILQ_FOREACH (peer, &peers, entry) {
            if (peer->number != number)
                continue;
            introduce_peer(peer);
            found = true;
        }
    }
    steering_update();
}
