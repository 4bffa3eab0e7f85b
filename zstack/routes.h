/* Which function answers a host and path. */
#pragma once

#include <stddef.h>

struct service;

/*
 * `route` is "/" or "/a/b", or empty for an internal function. The first app to be added also gets
 * every host that names no app. Copies the strings. Returns 0 or -ENOMEM.
 */
int routes_add(const char *app, const char *function, const char *route, struct service *service);

/* For outside clients. `host` is as they sent it, and may be empty; `path` is decoded. */
struct service *routes_match(const char *host, const char *path);

/* For the node's owner. `host` is FUNCTION.APP. */
struct service *routes_by_name(const char *host);
