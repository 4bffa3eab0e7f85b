#include "outbound/trust.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static struct address_range *ranges;
static size_t range_count;
static char *authorities; /* a path */

int trust_add_range(const struct address_range *range)
{
    struct address_range *more = reallocarray(ranges, range_count + 1, sizeof *ranges);
    if (!more)
        return -ENOMEM;
    ranges = more;
    ranges[range_count++] = *range;
    return 0;
}

bool trust_allows(const struct in6_addr *address)
{
    return address_is_allowed(address, ranges, range_count);
}

int trust_add_authorities(int file)
{
    if (file < 0)
        return -EMFILE;
    return asprintf(&authorities, "/proc/self/fd/%d", file) < 0 ? -ENOMEM : 0;
}

/*
 * The system's store is a folder, from which TLS reads only the certificate that it needs, and a
 * bundle of the same. Parsing the bundle would hold up the event loop at every new connection.
 */
bool trust_apply(CURL *easy)
{
    char *folder = NULL;
    libcurl.easy_getinfo(easy, CURLINFO_CAPATH, &folder);
    if ((folder || authorities) && libcurl.easy_setopt(easy, CURLOPT_CAINFO, authorities))
        return false;
    return !libcurl.easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 1L) &&
           !libcurl.easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 2L) &&
           !libcurl.easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
}
