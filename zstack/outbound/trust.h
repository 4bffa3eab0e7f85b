/* What the operator trusts beyond the public Internet and the system's certificates. */
#pragma once

#include "contract/address.h"
#include "outbound/libcurl.h"

/* Returns 0 or -ENOMEM. */
int trust_add_range(const struct address_range *range);
bool trust_allows(const struct in6_addr *address);

/* Takes over an open file of PEM certificates. Returns 0 or -errno. */
int trust_add_authorities(int file);
/* Has a handle check the server's certificate and name. False without memory. */
bool trust_apply(CURL *easy);
