/* The loans that a connection's segments point into, in the order of their bytes. */
#pragma once

#include "tcp/socket.h"

#include <stdbool.h>
#include <sys/queue.h>

STAILQ_HEAD(loans, hold);

/*
 * Holds a loan for bytes that are about to be written. Returns where to note the sequence number
 * that follows them, which until then is `next`; or NULL without memory.
 */
uint32_t *loans_hold(struct loans *loans, struct socket_loan *loan, uint32_t next);
/* No segment has bytes from before `oldest` any more. */
void loans_release_before(struct loans *loans, uint32_t oldest);
void loans_release_all(struct loans *loans);
/* Hands back those that were released. Only after port_flush: till then, frames point into them. */
void loans_return(void);
