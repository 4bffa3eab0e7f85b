/*
 * A TCP stack in user space. So that other nodes need none of its libraries, lwIP's is a module
 * that the gateway loads when it is asked to. F-Stack cannot be part of a shared object, and has a
 * gateway of its own. A stack calls nothing in the gateway, and shares
 * only libev's default loop with it.
 */
#pragma once

#include "contract/stack_settings.h"
#include "tcp/socket.h"

/* On these, the results are those of socket_listen and socket_connect. */
struct tcp_stack {
    /* Returns NULL, or what is wrong and the remedy. */
    const char *(*open)(const struct stack_settings *settings);
    int (*listen)(uint16_t port, socket_factory *factory, void *context);
    int (*connect)(struct socket *socket, struct in_addr address, uint16_t port);
    bool (*is_sending)(void);     /* any byte is unacknowledged; NULL if it cannot tell */
    const uint64_t *bytes_copied; /* of payload, in and out; NULL if it does not count them */
};

/* What a stack exports. */
extern __attribute__((visibility("default"))) const struct tcp_stack tcp_stack;

/* Loads and opens the process's one stack, or says why not and exits. */
const struct tcp_stack *stack_open(const struct stack_settings *settings);
