/*
 * All of lwIP's connections. lwIP keeps them in lists, which it walks for each segment and each
 * tick, and without limit. So they live here, and its lists hold only those that the call at hand
 * is about: one for a segment, and for a tick those that wait for something.
 */
#pragma once

#include <lwip/tcp.h>

/* lwIP's extension slots. */
enum { TABLE_SLOT, CARRIER_SLOT };

void table_open(void);
/* The listener's new connections will be added. */
void table_listen(struct tcp_pcb *listener);
/* tcp_connect, from a port that cannot be guessed. If it fails, the caller aborts the pcb. */
err_t table_connect(struct tcp_pcb *pcb, uint32_t peer, uint16_t port, tcp_connected_fn connected);
/* Once its handshake is over. */
void table_establish(struct tcp_pcb *pcb);
/* After a call that may have left it with something to wait for. */
void table_review(struct tcp_pcb *pcb);
/* Hands a frame to lwIP. */
void table_input(struct pbuf *frame, struct netif *interface);
