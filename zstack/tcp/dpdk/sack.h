/*
 * Finds losses from a peer's SACKs, which lwIP ignores. Alone it needs three duplicate ACKs with
 * the same window, which a small flight or a second loss does not bring, and then it times out.
 */
#pragma once

#include <lwip/tcp.h>

/* After lwIP has taken a segment of this connection, which it first showed to sack_note. */
void sack_repair(struct tcp_pcb *pcb);
