#include "node/gateway/stack.h"

#include "app/text.h"
#include "node/agent.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <ifaddrs.h>
#include <string.h>
#include <unistd.h>

static bool has_listener, has_worked;

static bool is_its_address(const struct sockaddr *address)
{
    const struct stack_settings *stack = &agent.loader.options->stack;
    return stack->port && address && address->sa_family == AF_INET &&
           ((const struct sockaddr_in *)address)->sin_addr.s_addr == stack->address.s_addr;
}

bool stack_takes(const struct sockaddr *address)
{
    has_listener |= is_its_address(address);
    return is_its_address(address);
}

bool stack_check_apart(const char *option, int listener)
{
    struct sockaddr_in own = {0};
    getsockname(listener, (struct sockaddr *)&own, &(socklen_t){sizeof own});
    return !is_its_address((struct sockaddr *)&own) ||
           text_complain("%s cannot be on --dpdk-address; give it an address of the kernel's",
                         option);
}

const char *stack_gateway(void)
{
    return agent.loader.options->stack.port == STACK_FSTACK ? STACK_FSTACK_GATEWAY : "sure-gateway";
}

static bool check_address(const char *address)
{
    struct ifaddrs *all = NULL, *found;
    getifaddrs(&all);
    for (found = all; found && !is_its_address(found->ifa_addr);)
        found = found->ifa_next;
    if (found) /* the kernel would reset the stack's connections */
        text_complain("the kernel has %s too, on %s; give --dpdk-address one that is not in use",
                      address, found->ifa_name);
    else if (!has_listener)
        text_complain("nothing listens on --dpdk-address; add --listen %s:PORT", address);
    freeifaddrs(all);
    return !found && has_listener;
}

bool stack_introduce(void)
{
    struct gateway_order order = {.kind = GATEWAY_STACK, .stack = agent.loader.options->stack};
    if (!order.stack.port)
        return true;
    if (has_worked) {
        gateway_send(&order, NULL, 0);
        return true;
    }
    int ends[2];
    if (!check_address(inet_ntoa(order.stack.address)))
        return false;
    if (pipe2(ends, O_CLOEXEC) < 0)
        return text_complain("cannot start the gateway: %s", strerror(errno));
    gateway_send(&order, &ends[1], 1);
    close(ends[1]);
    has_worked = TEMP_FAILURE_RETRY(read(ends[0], &(char){0}, 1)) == 1;
    close(ends[0]);
    return has_worked || text_complain("the gateway could not start its stack; see above");
}
