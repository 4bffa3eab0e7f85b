/* socket_listen and socket_connect, on the kernel's sockets. */
#pragma once

#include "tcp/socket.h"

int kernel_listen(int fd, socket_factory *factory, void *context);
int kernel_connect(struct socket *socket, const char *address, uint16_t port);
