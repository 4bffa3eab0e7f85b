/*
 * The bytes of one link. It begins with TLS 1.3, in which both sides prove that they have the
 * cluster's key, and a greeting each way. Then it stays in TLS, unless both have encryption off.
 */
#pragma once

#include "contract/orders.h"
#include "peer/format.h"
#include "tls/wire.h"

struct transport {
    struct wire wire;         /* first */
    const char *fault;        /* why it is of no more use: a text that lasts */
    struct greeting greeting; /* the peer's, once it is open. Before, `from` is whom we dialled */
    bool is_open;

    struct ssl_st *tls;
    bool has_greeted;
    uint32_t records;  /* sent under the present key */
    size_t allowance;  /* what may still be read in this turn, without TLS */
    struct iovec lent; /* what the socket has yet to take by reference */
    struct socket_loan *loan;
};

/* Once, first. Returns 0 or -errno. */
int transports_start(const char *node, const uint8_t key[GATEWAY_KEY_SIZE], bool encrypts);

/* For one that is zeroed. `peer` is NULL if it was accepted. False without memory. */
bool transport_init(struct transport *transport, const char *peer);
/* Closes the socket too, if it has a carrier. */
void transport_close(struct transport *transport);

/* Follows each event of the socket. Goes on with the handshake, or with what was left to write. */
void transport_resume(struct transport *transport, enum socket_event event);
/* Returns a count. 0 is all for this event, or a fault; until then, call it again. */
size_t transport_read(struct transport *transport, char *data, size_t size);

/* Whether to wait for the socket before writing more. */
bool transport_is_blocked(const struct transport *transport);
/* Takes all of it. With a loan, it may go on using `data`, and is then blocked. */
void transport_write(struct transport *transport, const char *data, size_t size,
                     struct socket_loan *loan);
/* Follows a run of writes, before any other transport is used. */
void transport_flush(struct transport *transport);
