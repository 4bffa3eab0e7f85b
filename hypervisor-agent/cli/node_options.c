#include "cli/node_options.h"

#include "app/quantity.h"
#include "app/text.h"
#include "cli/app_options.h"
#include "cli/dpdk_options.h"
#include "cli/monitoring.h"
#include "cli/outbound.h"
#include "cli/state.h"
#include "host/host.h"

#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DEFAULT_LISTEN "127.0.0.1:8080"

struct node_options node_chosen = {.vmm = "auto", .gate = "auto", .accel = "auto"};
static const char *listen_address = DEFAULT_LISTEN;
static const char *tls_address, *mqtt_address, *mqtts_address;
static const char *metrics_address, *otlp_url, *otlp_sample;
static struct words allow_outbound;
static const char *coap_address, *coaps_address;
static const char *outbound_ca, *gateway_threads;
static struct dpdk_options dpdk;

static bool split_address(const char *address, char host[NI_MAXHOST], const char **port)
{
    const char *colon = strrchr(address, ':');
    if (!colon)
        return false;
    *port = colon + 1;
    bool bracketed = address[0] == '[' && colon[-1] == ']';
    int length = snprintf(host, NI_MAXHOST, "%.*s", (int)(colon - address) - 2 * bracketed,
                          address + bracketed);
    return length > 0 && length < NI_MAXHOST && !strpbrk(host, bracketed ? "[]/" : "[]/:") &&
           !text_has_control(host) && text_made_of(*port, TEXT_DIGITS) &&
           strtoul(*port, NULL, 10) <= UINT16_MAX;
}

bool node_options_read_address(const char *option, const char *address, const char **host,
                               const char **port)
{
    char name[NI_MAXHOST];
    if (!split_address(address, name, port))
        return text_complain("%s " TEXT_QUOTED " is not HOST:PORT; write it like "
                             "127.0.0.1:8080 or [::1]:8080, with a port up to 65535",
                             option, address);
    *host = host_format("%s", name);
    return true;
}

static bool read_tls(struct node_options *node)
{
    if (tls_address)
        return node_options_read_address("--tls", tls_address, &node->tls_host, &node->tls_port);
    return !node->certificates || mqtts_address ||
           text_complain("--certificates has no use alone; add --tls HOST:PORT");
}

int node_options_open(void)
{
    struct node_options *node = &node_chosen;
    /* Before any notice: glibc gives no buffer to a stream that has been used without one. */
    setvbuf(stderr, NULL, _IOLBF, 0);
    if (!node_options_read_address("--listen", listen_address, &node->listen_host,
                                   &node->listen_port) ||
        !read_tls(node) || !outbound_read_ranges(&node->outbound, allow_outbound) ||
        (mqtt_address &&
         !node_options_read_address("--mqtt", mqtt_address, &node->mqtt_host, &node->mqtt_port)) ||
        (mqtts_address && !node_options_read_address("--mqtts", mqtts_address, &node->mqtts_host,
                                                     &node->mqtts_port)) ||
        (metrics_address &&
         !node_options_read_address("--metrics", metrics_address, &node->monitoring.metrics_host,
                                    &node->monitoring.metrics_port)) ||
        (coap_address &&
         !node_options_read_address("--coap", coap_address, &node->coap_host, &node->coap_port)) ||
        (coaps_address && !node_options_read_address("--coaps", coaps_address, &node->coaps_host,
                                                     &node->coaps_port)) ||
        (gateway_threads && !quantity_parse("--gateway-threads", gateway_threads, &quantity_count,
                                            1, GATEWAY_MAX_THREADS, &node->gateway_threads)) ||
        !monitoring_read_otlp(&node->monitoring, otlp_url, otlp_sample) ||
        !app_options_read_caps(&node->limits) || !dpdk_options_read(&node->stack, &dpdk))
        return COMMAND_EXIT_USAGE;
    bool ok = outbound_open_authorities(&node->outbound, outbound_ca) &&
              (node->state = state_lock()) >= 0 && (node->state_path = state_full_path());
    if (ok && !node->certificates)
        node->certificates = host_format("%s/certificates", node->state_path);
    return ok && node_check(node) ? EXIT_SUCCESS : EXIT_FAILURE;
}

const struct command_option node_options[] = {
    {"listen", "HOST:PORT", "where to serve HTTP (default " DEFAULT_LISTEN "; port 0: any)",
     .text = &listen_address},
    {"tls", "HOST:PORT", "where to serve HTTPS too", .text = &tls_address},
    {"mqtt", "HOST:PORT", "where to serve MQTT", .text = &mqtt_address},
    {"mqtts", "HOST:PORT", "where to serve MQTT over TLS", .text = &mqtts_address},
    {"certificates", "DIR", "PEM chains and keys for TLS (default STATE/certificates)",
     .text = &node_chosen.certificates},
    {"metrics", "HOST:PORT", "where to serve /metrics for Prometheus", .text = &metrics_address},
    {"coap", "HOST:PORT", "where to serve CoAP, on loopback only", .text = &coap_address},
    {"coaps", "HOST:PORT", "where to serve CoAP over DTLS", .text = &coaps_address},
    {"otlp", "URL", "export spans to this OTLP/HTTP collector", .text = &otlp_url},
    {"otlp-sample", "SHARE", "how many of the requests without a trace get one: 0 to 1 (default 1)",
     .text = &otlp_sample},
    {"dpdk", "PORT", "run TCP on DPDK: a PCI address, af_packet:NAME or af_xdp:NAME",
     .text = &dpdk.port},
    {"dpdk-address", "CIDR", "that port's IPv4 address; listeners on it use DPDK",
     .text = &dpdk.address},
    {"dpdk-router", "IP", "that port's way to other networks", .text = &dpdk.router},
    {"gateway-threads", "N",
     "how many threads serve clients (default: as load and idle cores allow)",
     .text = &gateway_threads},
    {"vmm", "NAME", "what runs the functions: " NODE_VMMS, .text = &node_chosen.vmm},
    {"gate", "NAME", "what protects the sidecar: auto, mpk or paging", .text = &node_chosen.gate},
    {"accel", "NAME", "how QEMU runs: auto, kvm or tcg (emulated)", .text = &node_chosen.accel},
    {"allow-outbound", "CIDR", "let `url:` functions reach this non-public range (repeatable)",
     .list = &allow_outbound},
    {"outbound-ca", "FILE", "have `url:` functions trust these PEM certificates too",
     .text = &outbound_ca},
    {0},
};
