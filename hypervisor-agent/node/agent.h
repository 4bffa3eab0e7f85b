/* The agent's state, and its parts that serve the node as a whole. */
#pragma once

#include "node/function.h"

struct agent {
    struct domain *domains;
    size_t domain_count;
    struct function *functions; /* the gateway numbers its services in this order */
    size_t function_count;
    const struct node_outbound *outbound;
    int public_listener, owner_listener, control_listener;
};

/* gateway.c. It is restarted whenever it exits. */

bool gateway_start(struct agent *owner);
void gateway_kill(void);

/* control.c */

void control_start(struct agent *owner);

/* listen.c. These return a listening socket, or say why not on standard error and return -1. */

int listen_on_network(const char *host, const char *port);
int listen_in_folder(int folder, const char *name);
/* "http://HOST:PORT", as bound. The caller frees it. */
char *listen_url(int listener);
