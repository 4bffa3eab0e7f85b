/*
 * Sockets on lwIP. Its callbacks only note what has happened, and protocols hear of it afterwards,
 * so that none runs inside lwIP and a whole batch of frames is answered at once.
 */
#pragma once

#include "tcp/socket.h"

#include <stdbool.h>

int carrier_listen(uint16_t port, socket_factory *factory, void *context);
int carrier_connect(struct socket *socket, struct in_addr address, uint16_t port);
bool carrier_is_sending(void);

/* Runs `ready` once for each socket whose event holds. Returns whether some still hold. */
bool carrier_notify(void);
/* Has lwIP send what was written since the last time. */
void carrier_output(void);
