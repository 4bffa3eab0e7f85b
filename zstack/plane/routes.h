/* Which function answers a host and path. */
#pragma once

#include <stddef.h>

struct service;

/*
 * An app's routes change all at once: stage its functions and hosts, then commit. With nothing
 * staged, that removes it. These copy their strings, and return 0 or -ENOMEM.
 */
/* `route` is "/" or "/a/b", or empty for an internal function. */
int routes_stage_function(const char *name, const char *route, struct service *service);
int routes_stage_host(const char *host);
int routes_commit(const char *name);
/* The app that gets every host that nobody has named. Empty for none. */
void routes_set_default(const char *app);

/* For outside clients. `host` is as they sent it, and may be empty; `path` is decoded. */
struct service *routes_match(const char *host, const char *path);
/* For a client of one app, which then also gets the hosts that nobody has named. */
struct service *routes_match_in(const char *app, const char *host, const char *path);

/* The app that has a host, or of several the one with its "/"; or NULL. */
const char *routes_app_of(const char *host);
/* For the node's owner. `host` is FUNCTION.APP. */
struct service *routes_by_name(const char *host);
