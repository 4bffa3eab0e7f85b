/* HTTP/1.1 on either TCP stack, on the default libev loop. */
#pragma once

#include "plane/routes.h"

#include <stdbool.h>

/* Marks a response as the platform's own. A function cannot send it. */
#define HTTP_ERROR_HEADER "Sure-Error"
/* Marks a request that came in TLS. A client cannot send it. */
#define HTTP_SCHEME_HEADER "Sure-Scheme"

enum http_audience {
    HTTP_PUBLIC, /* routed by routes_match */
    HTTP_LOCAL,  /* the same, on a listener that is bound to loopback */
    HTTP_OWNER,  /* routed by routes_by_name */
};

/* Accepts from one of the agent's listeners for as long as the gateway runs. 0 or -errno. */
int http_serve(int listener, enum http_audience audience);
/* The same for the public, in TLS. */
int http_serve_tls(int listener);

/* From now on each reply closes its connection. */
void http_stop_keeping_alive(void);
/* Whether any request is being read, handled or answered. */
bool http_is_busy(void);
