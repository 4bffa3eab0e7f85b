/* The URL in a request line (RFC 9112, 3.2). */
#pragma once

#include <stdbool.h>

struct http_target {
    const char *host;  /* NULL unless the URL is absolute */
    const char *path;  /* decoded, and then free of dot segments; starts with '/' */
    const char *query; /* as sent; NULL if there is no '?' */
};

/* Rewrites `text`, into which the result points. False if it is malformed. */
bool http_target_parse(char *text, struct http_target *target);

/* Whether `host` holds only what a name or address, and a port, may. */
bool http_host_is_valid(const char *host);
