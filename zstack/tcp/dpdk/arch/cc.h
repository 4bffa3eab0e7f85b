/* What lwIP asks of its platform. */
#pragma once

#include <err.h>
#include <stdlib.h>

#define LWIP_RAND arc4random
#define LWIP_PLATFORM_DIAG(message)
#define LWIP_PLATFORM_ASSERT(message) (warnx("lwIP: %s", message), abort())
#define LWIP_DONT_PROVIDE_BYTEORDER_FUNCTIONS
#define lwip_htons __builtin_bswap16
#define lwip_htonl __builtin_bswap32
