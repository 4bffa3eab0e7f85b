/* Hosts in a hash table, each with its routes in a list, longest first. */
#include "plane/routes.h"

#include "abi/bounds.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define BUCKETS 4096
#define APP_SUFFIX ".localhost"

/* In one table a host and a path; in the other FUNCTION.APP; and while staged, one or the other. */
struct route {
    LIST_ENTRY(route) entry;
    SLIST_ENTRY(route) of_app;
    struct service *service;
    const char *app;
    const char *path; /* follows the name */
    size_t path_size;
    char name[];
};

LIST_HEAD(table, route);
SLIST_HEAD(route_list, route);

struct app {
    LIST_ENTRY(app) entry;
    struct route_list routes;
    char name[SURE_MAX_NAME + 1];
};

static struct table by_host[BUCKETS], by_name[BUCKETS];
static LIST_HEAD(, app) apps[BUCKETS];
static struct route_list staged_functions, staged_hosts;
static char default_host[SURE_MAX_NAME + sizeof APP_SUFFIX];

static bool is_named(const char *name, const char *text, size_t size)
{
    return !strncasecmp(name, text, size) && !name[size];
}

static size_t bucket_of(const char *name, size_t size)
{
    uint32_t hash = 2166136261; /* FNV-1a, blind to case */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (name[i] | 0x20)) * 16777619;
    return hash % BUCKETS;
}

static struct route *add(struct route_list *list, const char *name, const char *path,
                         struct service *service)
{
    size_t path_size = strlen(path);
    struct route *route = malloc(sizeof *route + strlen(name) + path_size + 2);
    if (!route)
        return NULL;
    route->service = service;
    route->path_size = path_size;
    route->path = memcpy(stpcpy(route->name, name) + 1, path, path_size + 1);
    SLIST_INSERT_HEAD(list, route, of_app);
    return route;
}

static void empty(struct route_list *list, bool is_in_tables)
{
    for (struct route *route; (route = SLIST_FIRST(list)); free(route)) {
        SLIST_REMOVE_HEAD(list, of_app);
        if (is_in_tables)
            LIST_REMOVE(route, entry);
    }
}

static bool enter(struct table *table, struct app *app, const char *name, const char *path,
                  struct service *service)
{
    struct route *route = add(&app->routes, name, path, service), *before = NULL, *other;
    if (!route)
        return false;
    route->app = app->name;
    struct table *bucket = &table[bucket_of(name, strlen(name))];
    LIST_FOREACH (other, bucket, entry)
        if (other->path_size > route->path_size)
            before = other;
    if (before)
        LIST_INSERT_AFTER(before, route, entry);
    else
        LIST_INSERT_HEAD(bucket, route, entry);
    return true;
}

/* The empty path matches nothing, but keeps a host without routes from the default app. */
static bool enter_host(struct app *app, const char *host)
{
    const struct route *function;
    SLIST_FOREACH (function, &staged_functions, of_app)
        if (function->path_size && !enter(by_host, app, host, function->path, function->service))
            return false;
    return enter(by_host, app, host, "", NULL);
}

static bool enter_staged(struct app *app)
{
    char name[2 * SURE_MAX_NAME + 2];
    const struct route *staged;
    SLIST_FOREACH (staged, &staged_functions, of_app) {
        snprintf(name, sizeof name, "%s.%s", staged->name, app->name);
        if (!enter(by_name, app, name, "/", staged->service))
            return false;
    }
    SLIST_FOREACH (staged, &staged_hosts, of_app)
        if (!enter_host(app, staged->name))
            return false;
    snprintf(name, sizeof name, "%s" APP_SUFFIX, app->name);
    return enter_host(app, name);
}

int routes_stage_function(const char *name, const char *route, struct service *service)
{
    return add(&staged_functions, name, route, service) ? 0 : -ENOMEM;
}

int routes_stage_host(const char *host)
{
    return add(&staged_hosts, host, "", NULL) ? 0 : -ENOMEM;
}

int routes_commit(const char *name)
{
    size_t bucket = bucket_of(name, strlen(name));
    struct app *app = LIST_FIRST(&apps[bucket]);
    while (app && strcmp(app->name, name) != 0)
        app = LIST_NEXT(app, entry);
    if (!app) {
        if (!(app = calloc(1, sizeof *app)))
            return -ENOMEM;
        snprintf(app->name, sizeof app->name, "%s", name);
        LIST_INSERT_HEAD(&apps[bucket], app, entry);
    }
    empty(&app->routes, true);
    bool ok = SLIST_EMPTY(&staged_functions) || enter_staged(app);
    empty(&staged_functions, false);
    empty(&staged_hosts, false);
    if (SLIST_EMPTY(&app->routes)) {
        LIST_REMOVE(app, entry);
        free(app);
    }
    return ok ? 0 : -ENOMEM;
}

void routes_set_default(const char *app)
{
    snprintf(default_host, sizeof default_host, "%s" APP_SUFFIX, app);
}

/* The size of a host's name, without its port or trailing dot. */
static size_t name_size(const char *host)
{
    size_t size = strchrnul(host, ':') - host;
    return size && host[size - 1] == '.' ? size - 1 : size;
}

static bool covers(const struct route *route, const char *path)
{
    size_t size = route->path_size;
    return size <= 1 || (!strncmp(path, route->path, size) && (!path[size] || path[size] == '/'));
}

static const struct route *find(const struct table *table, const char *host, const char *path)
{
    size_t size = name_size(host);
    const struct route *route;
    LIST_FOREACH (route, &table[bucket_of(host, size)], entry)
        if (covers(route, path) && is_named(route->name, host, size))
            break;
    return route;
}

static const struct route *find_public(const char *host, const char *path)
{
    const struct route *route = find(by_host, host, path);
    return route ? route : find(by_host, default_host, path);
}

struct service *routes_match(const char *host, const char *path)
{
    const struct route *route = find_public(host, path);
    return route ? route->service : NULL;
}

struct service *routes_match_in(const char *app, const char *host, const char *path)
{
    char own_host[sizeof default_host];
    snprintf(own_host, sizeof own_host, "%s" APP_SUFFIX, app);
    const struct route *route = find(by_host, host, path);
    route = route ? route : find(by_host, own_host, path);
    return route && !strcmp(route->app, app) ? route->service : NULL;
}

const char *routes_app_of(const char *host)
{
    const struct route *route = find_public(host, "/");
    return route ? route->app : NULL;
}

struct service *routes_by_name(const char *host)
{
    const struct route *route = find(by_name, host, "/");
    return route ? route->service : NULL;
}
