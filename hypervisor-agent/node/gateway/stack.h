/* The agent's side of the gateway's user-space stack. Without --dpdk, these do nothing. */
#pragma once

#include <stdbool.h>
#include <sys/socket.h>

/* Whether a listener at this address belongs on that stack. If so, it counts as one. */
bool stack_takes(const struct sockaddr *address);
/* For a listener that the agent serves itself. If it is on that stack, complains. */
bool stack_check_apart(const char *option, int listener);

/* The name of the gateway's program. */
const char *stack_gateway(void);

/*
 * Gives a new gateway its first order. For the node's first gateway it waits until the port is up,
 * and if that fails, says why on standard error.
 */
bool stack_introduce(void);
