/*
 * Which stack serves a listener. The agent passes one for the user-space stack as a socket that is
 * bound, and so has an address and a port, but on which the kernel does not listen.
 */
#include "tcp/kernel.h"
#include "tcp/stack.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#pragma weak tcp_stack /* only F-Stack's gateway has one linked in */

struct door {
    socket_factory *factory;
    void *context;
};

static const struct tcp_stack *user_space;
static bool refuses_clients;

/* It lies beside this program. */
static const struct tcp_stack *load_module(void)
{
    char program[PATH_MAX] = "", path[PATH_MAX + sizeof STACK_DPDK_MODULE];
    if (readlink("/proc/self/exe", program, sizeof program - 1) < 0)
        err(1, "cannot read /proc/self/exe");
    snprintf(path, sizeof path, "%s/" STACK_DPDK_MODULE, dirname(program));
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    return module ? dlsym(module, "tcp_stack") : NULL;
}

const struct tcp_stack *stack_open(const struct stack_settings *settings)
{
    user_space = &tcp_stack ? &tcp_stack : load_module();
    if (!user_space)
        errx(1, "cannot load the stack for --dpdk: %s; see `sure doctor`", dlerror());
    const char *fault = user_space->open(settings);
    if (fault)
        errx(1, "cannot use %s for --dpdk: %s", settings->name, fault);
    return user_space;
}

static bool is_in_user_space(int listener)
{
    int listens = true;
    if (user_space)
        getsockopt(listener, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens});
    return !listens;
}

static struct socket *admit(void *context)
{
    const struct door *door = context;
    return refuses_clients ? NULL : door->factory(door->context);
}

void sockets_refuse_clients(void)
{
    refuses_clients = true;
}

bool sockets_would_lose_bytes(void)
{
    return user_space && user_space->is_sending && user_space->is_sending();
}

int socket_listen(int fd, socket_factory *factory, void *context)
{
    if (!is_in_user_space(fd))
        return kernel_listen(fd, factory, context);
    struct sockaddr_in own = {0};
    if (getsockname(fd, (struct sockaddr *)&own, &(socklen_t){sizeof own}) < 0)
        return -errno;
    struct door *door = malloc(sizeof *door);
    if (!door)
        return -ENOMEM;
    *door = (struct door){factory, context};
    int error = user_space->listen(ntohs(own.sin_port), admit, door);
    if (error)
        free(door);
    return error;
}

int socket_connect(struct socket *socket, int listener, const char *address, uint16_t port)
{
    if (!is_in_user_space(listener))
        return kernel_connect(socket, address, port);
    struct in_addr peer;
    if (inet_pton(AF_INET, address, &peer) != 1)
        return -EAFNOSUPPORT;
    return user_space->connect(socket, peer, port);
}
