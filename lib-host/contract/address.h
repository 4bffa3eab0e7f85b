/* Which addresses a `url:` function may be connected to. It keeps no state. */
#pragma once

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* An IPv4 address is held in its mapped form, ::ffff:a.b.c.d, so that it has only one spelling. */
struct address_range {
    struct in6_addr first;
    uint32_t bits;
};

/* Reads ADDRESS/BITS or one ADDRESS. False if it is neither, or has bits set past the prefix. */
bool address_range_parse(const char *text, struct address_range *range);

/* False for a family other than IPv4 and IPv6. */
bool address_of_socket(const struct sockaddr *socket, struct in6_addr *address);

bool address_is_loopback(const struct sockaddr *socket);
bool address_is_bound_to_loopback(int listener);

/* Whether it is public, or in one of the operator's ranges. */
bool address_is_allowed(const struct in6_addr *address, const struct address_range *allowed,
                        size_t count);

void address_format(const struct in6_addr *address, char text[INET6_ADDRSTRLEN]);
