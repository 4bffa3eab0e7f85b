/* lwIP's network interface: frames between its pbufs and the device. */
#pragma once

#include "tcp/dpdk/device.h"

extern struct device port_device;
extern uint64_t port_bytes_copied;

/* Returns NULL, or the fault and a remedy. */
const char *port_open(const struct stack_settings *settings);
/* Gives lwIP a batch of the frames that have come. Returns how many. */
unsigned port_receive(void);
/* Sends the frames that lwIP has made. After it, the port points into no loan. */
void port_flush(void);
