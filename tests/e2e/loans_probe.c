/* loans_probe MODULE af_packet|vdev NAME: prints whether that port's sockets reread their loans. */
#include "tcp/stack.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <err.h>
#include <stdio.h>
#include <string.h>

int main(int argc, char **argv)
{
    void *module = argc == 4 ? dlopen(argv[1], RTLD_NOW) : NULL;
    const struct tcp_stack *stack = module ? dlsym(module, "tcp_stack") : NULL;
    if (!stack)
        errx(1, "cannot load the stack");
    struct stack_settings settings = {.port =
                                          strcmp(argv[2], "vdev") ? STACK_AF_PACKET : STACK_VDEV,
                                      .address.s_addr = inet_addr("192.0.2.1"),
                                      .mask.s_addr = htonl(IN_CLASSC_NET)};
    snprintf(settings.name, sizeof settings.name, "%s", argv[3]);
    const char *fault = stack->open(&settings);
    if (fault)
        errx(1, "%s", fault);
    static struct socket socket;
    if (stack->connect(&socket, (struct in_addr){inet_addr("192.0.2.2")}, 1))
        errx(1, "cannot begin to connect");
    printf("%d\n", socket.rereads_loans);
    return 0;
}
