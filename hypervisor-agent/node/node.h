/* A node: the agent, its gateway and its VMs. This is all that the command line sees of it. */
#pragma once

#include "app/record.h"
#include "contract/address.h"
#include "contract/orders.h"
#include "contract/stack_settings.h"

#include <stdbool.h>
#include <sys/types.h>

/*
 * Sockets in the state folder, for the node's owner alone.
 *
 * Control: a stream. The client writes one JSON object, such as {"command": "ps"}, and shuts down
 * its side. The node answers {"result": ..., "said": "lines for standard error"}, without the
 * result if it failed, and closes.
 *
 * Invoke: HTTP, served by the gateway. "Host: FUNCTION.APP" reaches any function, routed or not.
 */
#define NODE_INVOKE_SOCKET "invoke.sock"

#define NODE_VMMS "auto, kvm, qemu, libvirt or native"

/* What `url:` functions may reach and trust, beyond the defaults. */
struct node_outbound {
    struct address_range *ranges;
    size_t range_count;
    int authorities; /* a PEM file, or -1 */
};

/* Files are paths, and may be NULL. */
struct node_cluster {
    const char *etcd; /* URLs, with commas between; NULL for a node on its own */
    const char *etcd_ca, *etcd_certificate, *etcd_key, *etcd_user, *etcd_password;
    const char *key, *name;
    const char *host, *port; /* for peers */
    uint64_t forwarded_port; /* what they dial instead, or 0 */
    bool encrypts;
    uint64_t cores, memory; /* that placement may count on */
};

struct node_monitoring {
    const char *metrics_host, *metrics_port; /* NULL without --metrics */
    char *otlp;                              /* where to post spans, or NULL */
    double sample;
};

struct node_options {
    int state;               /* the state folder, open, and locked by the caller */
    const char *state_path;  /* in full */
    const char *listen_host; /* a name or an address; IPv6 without brackets */
    const char *listen_port;
    const char *tls_host, *tls_port; /* NULL without --tls */
    const char *mqtt_host, *mqtt_port, *mqtts_host, *mqtts_port;
    const char *certificates;
    const char *coap_host, *coap_port, *coaps_host, *coaps_port;
    const char *vmm, *gate, *accel; /* as typed; node_check says whether they will do */
    struct node_outbound outbound;
    struct node_monitoring monitoring;
    struct node_cluster cluster;
    struct stack_settings stack;
    uint64_t gateway_threads; /* 0 lets the load decide */
    struct placement limits;  /* of a domain that has none of its own */
    pid_t companion; /* a child that gets SIGUSR1 once the node is ready and SIGTERM at its end; or
                        0 */
};

/* Whether this machine can run such a node. If not, says why on standard error. */
bool node_check(const struct node_options *options);

/*
 * After node_check, serves until SIGINT, SIGTERM or SIGHUP: an array of records, or with NULL what
 * was deployed before. Returns the process's exit status.
 */
int node_run(const struct node_options *options, const json_t *records);
