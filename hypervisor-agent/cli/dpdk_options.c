#include "cli/dpdk_options.h"

#include "app/text.h"
#include "host/host.h"

#include <arpa/inet.h>
#include <fnmatch.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HEX "[[:xdigit:]]"
#define PCI_ADDRESS "?(" HEX HEX HEX "+(" HEX "):)" HEX HEX ":" HEX HEX ".[0-7]"
#define INTERFACE "+([![:space:],=/])" /* nothing that DPDK would take for another argument */
#define MAX_PREFIX 30                  /* the longest that leaves room for two hosts */

static bool read_port(struct stack_settings *settings, const char *port)
{
    static const struct {
        const char *prefix, *pattern;
        size_t room;
    } kinds[] = {
        [STACK_PCI] = {"", PCI_ADDRESS, sizeof settings->name},
        [STACK_AF_PACKET] = {"af_packet:", INTERFACE, IFNAMSIZ},
        [STACK_AF_XDP] = {"af_xdp:", INTERFACE, IFNAMSIZ},
        [STACK_VDEV] = {"vdev:", "?*", sizeof settings->name},
        [STACK_FSTACK] = {"fstack:", "?*", sizeof settings->name},
    };
    for (enum stack_port kind = STACK_PCI; kind <= STACK_FSTACK; kind++) {
        size_t skip = strlen(kinds[kind].prefix);
        if (!strncmp(port, kinds[kind].prefix, skip) && strlen(port + skip) < kinds[kind].room &&
            !text_has_control(port) && !fnmatch(kinds[kind].pattern, port + skip, FNM_EXTMATCH)) {
            settings->port = kind;
            snprintf(settings->name, sizeof settings->name, "%s", port + skip);
            return true;
        }
    }
    return text_complain("--dpdk " TEXT_QUOTED " is not a port; give a PCI address such as "
                         "0000:3b:00.0, af_packet:INTERFACE, af_xdp:INTERFACE, vdev:ARGUMENTS or "
                         "fstack:FILE",
                         port);
}

static bool is_host(struct in_addr address, struct in_addr mask)
{
    uint32_t host = address.s_addr & ~mask.s_addr, first = ntohl(address.s_addr) >> 24;
    return host && host != ~mask.s_addr && first && first != IN_LOOPBACKNET &&
           !IN_MULTICAST(ntohl(address.s_addr));
}

static bool read_address(struct stack_settings *settings, const char *cidr)
{
    char host[INET_ADDRSTRLEN], bits[3];
    int end = 0;
    sscanf(cidr, "%15[0-9.]/%2[0-9]%n", host, bits, &end);
    unsigned long prefix = end && !cidr[end] ? strtoul(bits, NULL, 10) : 0;
    if (prefix && prefix <= MAX_PREFIX && inet_pton(AF_INET, host, &settings->address) == 1) {
        settings->mask.s_addr = htonl(UINT32_MAX << (32 - prefix));
        if (is_host(settings->address, settings->mask))
            return true;
    }
    return text_complain("--dpdk-address " TEXT_QUOTED " is not a host's IPv4 address with its "
                         "network's length; write it like 192.0.2.10/24",
                         cidr);
}

static bool read_router(struct stack_settings *settings, const char *router)
{
    return (inet_pton(AF_INET, router, &settings->router) == 1 &&
            is_host(settings->router, settings->mask) &&
            settings->router.s_addr != settings->address.s_addr &&
            !((settings->router.s_addr ^ settings->address.s_addr) & settings->mask.s_addr)) ||
           text_complain("--dpdk-router " TEXT_QUOTED " is not another host in the network of "
                         "--dpdk-address; give the router's IPv4 address there",
                         router);
}

static bool check_fstack(void)
{
    char *gateway = host_support_file(STACK_FSTACK_GATEWAY);
    bool exists = !access(gateway, X_OK);
    free(gateway);
    return exists || text_complain("this SURE was built without F-Stack; install libfstack and "
                                   "build it again, or give --dpdk another port");
}

bool dpdk_options_read(struct stack_settings *settings, const struct dpdk_options *typed)
{
    if (!typed->port)
        return (!typed->address && !typed->router) ||
               text_complain("--dpdk-%s has no use alone; add --dpdk PORT",
                             typed->address ? "address" : "router");
    if (!typed->address)
        return text_complain("--dpdk needs an address of its own; add --dpdk-address CIDR");
    return read_port(settings, typed->port) && read_address(settings, typed->address) &&
           (settings->port != STACK_FSTACK || check_fstack()) &&
           (!typed->router || read_router(settings, typed->router));
}
