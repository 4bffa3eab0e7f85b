/* What the agent and the gateway both know of a user-space stack. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#define STACK_DPDK_MODULE "sure-dpdk.so"
#define STACK_FSTACK_GATEWAY "sure-gateway-fstack"

enum stack_port {
    STACK_NONE,
    STACK_PCI,       /* `name` is its address */
    STACK_AF_PACKET, /* an interface */
    STACK_AF_XDP,
    STACK_VDEV,   /* what DPDK's --vdev takes */
    STACK_FSTACK, /* F-Stack's configuration file, which names the port */
};

struct stack_settings {
    enum stack_port port;
    char name[256];
    struct in_addr address, mask, router; /* the router is 0 if there is none */
};
