/*
 * The server's side of TLS, as a socket that is carried by another. It knows neither the protocol
 * above nor the TCP below, and opens no file: certificates come from the agent.
 */
#pragma once

#include "tcp/socket.h"

struct tls_service {
    socket_factory *factory; /* called once a client has finished its handshake */
    void *context;
    const char *protocols; /* for ALPN, the best first, each after a byte that gives its length */

    struct ssl_ctx_st *settings; /* tls_open sets these */
    ev_timer new_ticket_keys;
};

/* The service must last as long as the process. 0 or -errno. */
int tls_open(struct tls_service *service);

/* A socket_factory, whose context is an open service. */
struct socket *tls_accept(void *service);

/*
 * Adds, replaces or withdraws one certificate of every service, and closes the file, which holds a
 * struct certificate_text. Connections that are open go on as they are. 0 or -errno.
 */
int tls_update_certificate(int file);
