#include "node/gateway/datagram.h"

#include "app/text.h"
#include "node/agent.h"

#include <netdb.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

static struct listener {
    const char *scheme;
    enum gateway_order_kind order;
    int fd;
} plain = {"coap", GATEWAY_LISTEN_COAP, -1}, secure = {"coaps", GATEWAY_LISTEN_COAPS, -1};

static bool complain(const struct listener *listener, const char *host, const char *port,
                     const char *cause)
{
    return text_complain("cannot listen on %s port %s: %s; choose another address with --%s", host,
                         port, cause, listener->scheme);
}

static bool reserve(struct listener *listener, const char *host, const char *port)
{
    if (!host)
        return true;
    struct addrinfo *found, wanted = {.ai_socktype = SOCK_DGRAM, .ai_flags = AI_NUMERICSERV};
    int error = getaddrinfo(host, port, &wanted, &found);
    if (error)
        return complain(listener, host, port, gai_strerror(error));
    bool ok = true;
    if (listener == &plain && !address_is_loopback(found->ai_addr))
        ok = text_complain("--coap cannot tell who its clients are, so it serves only loopback, "
                           "which %s is not; use --coap 127.0.0.1:%s, or --coaps for a network",
                           host, port);
    else if ((listener->fd = socket(found->ai_family, SOCK_DGRAM | SOCK_CLOEXEC, 0)) < 0 ||
             bind(listener->fd, found->ai_addr, found->ai_addrlen) < 0)
        ok = complain(listener, host, port, strerror(errno));
    freeaddrinfo(found);
    return ok;
}

bool datagram_reserve(const struct node_options *options)
{
    return reserve(&plain, options->coap_host, options->coap_port) &&
           reserve(&secure, options->coaps_host, options->coaps_port);
}

static void hand_over(const struct listener *listener)
{
    if (listener->fd >= 0)
        gateway_send(&(struct gateway_order){.kind = listener->order}, &listener->fd, 1);
}

void datagram_hand_over(void)
{
    hand_over(&plain);
    hand_over(&secure);
}

static void announce(const struct listener *listener)
{
    if (listener->fd < 0)
        return;
    char *url = listen_url(listener->scheme, listener->fd);
    fprintf(stderr, "ready %s\n", url);
    free(url);
}

void datagram_announce(void)
{
    announce(&plain);
    announce(&secure);
}
