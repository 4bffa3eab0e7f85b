#include "contract/address.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#define ALL_BITS 128
#define IPV4_BITS_AT 96
#define IPV4_AT (IPV4_BITS_AT / 8)

// clang-format off
#define IPV4(a, b, c, bits) {{.s6_addr = {[10] = 0xff, 0xff, a, b, c}}, IPV4_BITS_AT + (bits)}
#define IPV6(a, b, bits) {{.s6_addr = {(a) >> 8, (a) & 0xff, (b) >> 8, (b) & 0xff}}, bits}
// clang-format on

static const struct address_range all_ipv4 = IPV4(0, 0, 0, 0);
static const struct address_range global_ipv6 = IPV6(0x2000, 0, 3);
static const struct address_range nat64 = IPV6(0x64, 0xff9b, IPV4_BITS_AT);

/* The parts of all_ipv4 and global_ipv6 that are not the public Internet. */
static const struct address_range special[] = {
    IPV4(0, 0, 0, 8),         /* this host */
    IPV4(10, 0, 0, 8),        /* private */
    IPV4(100, 64, 0, 10),     /* shared */
    IPV4(127, 0, 0, 8),       /* loopback */
    IPV4(169, 254, 0, 16),    /* link-local */
    IPV4(172, 16, 0, 12),     /* private */
    IPV4(192, 0, 0, 24),      /* protocol assignments */
    IPV4(192, 0, 2, 24),      /* documentation */
    IPV4(192, 88, 99, 24),    /* 6to4 relays */
    IPV4(192, 168, 0, 16),    /* private */
    IPV4(198, 18, 0, 15),     /* benchmarks */
    IPV4(198, 51, 100, 24),   /* documentation */
    IPV4(203, 0, 113, 24),    /* documentation */
    IPV4(224, 0, 0, 3),       /* multicast, reserved and broadcast */
    IPV6(0x2001, 0, 23),      /* protocol assignments, among them Teredo's tunnels to IPv4 */
    IPV6(0x2001, 0x0db8, 32), /* documentation */
    IPV6(0x2002, 0, 16),      /* 6to4's tunnels to IPv4 */
    IPV6(0x3fff, 0, 20),      /* documentation */
};

static struct in6_addr mapped(const void *ipv4)
{
    struct in6_addr address = all_ipv4.first;
    memcpy(address.s6_addr + IPV4_AT, ipv4, sizeof(struct in_addr));
    return address;
}

static bool holds(const struct address_range *range, const struct in6_addr *address)
{
    struct in6_addr prefix = *address;
    for (uint32_t bit = range->bits; bit < ALL_BITS; bit++)
        prefix.s6_addr[bit / 8] &= ~(0x80 >> bit % 8);
    return IN6_ARE_ADDR_EQUAL(&prefix, &range->first);
}

/* A range of IPv6, even ::/0, says nothing about IPv4. */
static bool any_holds(const struct address_range *ranges, size_t count,
                      const struct in6_addr *address)
{
    for (size_t i = 0; i < count; i++)
        if (holds(&ranges[i], address) &&
            IN6_IS_ADDR_V4MAPPED(&ranges[i].first) == IN6_IS_ADDR_V4MAPPED(address))
            return true;
    return false;
}

static bool is_public(struct in6_addr address)
{
    /* On a network without IPv4, DNS gives every IPv4 host in this form. */
    if (holds(&nat64, &address))
        address = mapped(address.s6_addr + IPV4_AT);
    return (holds(&all_ipv4, &address) || holds(&global_ipv6, &address)) &&
           !any_holds(special, sizeof special / sizeof *special, &address);
}

bool address_is_allowed(const struct in6_addr *address, const struct address_range *allowed,
                        size_t count)
{
    return is_public(*address) || any_holds(allowed, count, address);
}

bool address_of_socket(const struct sockaddr *socket, struct in6_addr *address)
{
    if (socket->sa_family == AF_INET)
        *address = mapped(&((const struct sockaddr_in *)socket)->sin_addr);
    else if (socket->sa_family == AF_INET6)
        *address = ((const struct sockaddr_in6 *)socket)->sin6_addr;
    else
        return false;
    return true;
}

bool address_range_parse(const char *text, struct address_range *range)
{
    char host[INET6_ADDRSTRLEN] = "";
    size_t size = strcspn(text, "/");
    if (size >= sizeof host)
        return false;
    memcpy(host, text, size);

    struct in_addr ipv4;
    bool is_ipv4 = inet_pton(AF_INET, host, &ipv4) == 1;
    if (is_ipv4)
        range->first = mapped(&ipv4);
    else if (inet_pton(AF_INET6, host, &range->first) != 1)
        return false;
    range->bits = ALL_BITS;
    if (!text[size])
        return true;

    const char *digits = text + size + 1;
    size_t count = strspn(digits, "0123456789");
    if (!count || count > 3 || digits[count])
        return false;
    range->bits = strtoul(digits, NULL, 10) + (is_ipv4 ? IPV4_BITS_AT : 0);
    return range->bits <= ALL_BITS && holds(range, &range->first);
}

void address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN])
{
    if (IN6_IS_ADDR_V4MAPPED(address))
        inet_ntop(AF_INET, address->s6_addr + IPV4_AT, text, INET6_ADDRSTRLEN);
    else
        inet_ntop(AF_INET6, address, text, INET6_ADDRSTRLEN);
}

bool address_is_loopback(const struct sockaddr *socket)
{
    struct in6_addr address;
    return address_of_socket(socket, &address) &&
           (IN6_IS_ADDR_LOOPBACK(&address) ||
            (IN6_IS_ADDR_V4MAPPED(&address) && address.s6_addr[12] == IN_LOOPBACKNET));
}

bool address_is_bound_to_loopback(int listener)
{
    struct sockaddr_storage bound = {0};
    return !getsockname(listener, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}) &&
           address_is_loopback((struct sockaddr *)&bound);
}
