/* Brings up DPDK and its one port, with one queue each way. */
#pragma once

#include "contract/stack_settings.h"

#include <rte_ether.h>

#define DEVICE_PORT 0
#define DEVICE_BUFFERS 16383 /* of which a receive ring takes up to 4,096 */

struct device {
    struct rte_mempool *buffers;
    struct rte_ether_addr mac;
    uint16_t mtu;
    int wakeup;            /* readable when frames have come; -1 if the driver has no such thing */
    bool has_interrupt;    /* `wakeup` is a set for rte_epoll_wait, and must be armed */
    bool makes_checksums;  /* of IPv4 and TCP */
    bool reads_any_memory; /* and is done with it when rte_eth_tx_burst returns */
};

/* Each buffer gets `private_size` bytes for the caller. Returns NULL, or the fault and a remedy. */
const char *device_open(struct device *device, const struct stack_settings *settings,
                        uint16_t private_size);
