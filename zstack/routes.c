/* Apps by name in a hash table, each with its functions in a list, longest route first. */
#include "routes.h"

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define BUCKETS 4096
#define APP_SUFFIX ".localhost"

struct function {
    struct function *next;
    struct service *service;
    const char *name; /* follows the route */
    size_t route_size;
    char route[];
};

struct app {
    struct app *next;
    struct function *functions;
    char name[];
};

static struct app *buckets[BUCKETS];
static struct app *first_app;

static bool is_named(const char *name, const char *text, size_t size)
{
    return !strncasecmp(name, text, size) && !name[size];
}

/* The link that holds the app, or the empty one where it belongs. */
static struct app **find_app(const char *name, size_t size)
{
    uint32_t hash = 2166136261; /* FNV-1a, blind to case */
    for (size_t i = 0; i < size; i++)
        hash = (hash ^ (name[i] | 0x20)) * 16777619;
    struct app **link = &buckets[hash % BUCKETS];
    while (*link && !is_named((*link)->name, name, size))
        link = &(*link)->next;
    return link;
}

static struct app *add_app(const char *name)
{
    size_t size = strlen(name);
    struct app **link = find_app(name, size);
    if (!*link && (*link = calloc(1, sizeof(struct app) + size + 1)))
        memcpy((*link)->name, name, size);
    if (!first_app)
        first_app = *link;
    return *link;
}

int routes_add(const char *app, const char *function, const char *route, struct service *service)
{
    size_t route_size = strlen(route), function_size = strlen(function);
    struct function *added = malloc(sizeof(*added) + route_size + function_size + 2);
    struct app *owner = added ? add_app(app) : NULL;
    if (!owner) {
        free(added);
        return -ENOMEM;
    }
    added->service = service;
    added->route_size = route_size;
    added->name = memcpy(stpcpy(added->route, route) + 1, function, function_size + 1);

    struct function **link = &owner->functions;
    while (*link && (*link)->route_size >= route_size)
        link = &(*link)->next;
    added->next = *link;
    *link = added;
    return 0;
}

/* The size of a host's name, without its port or trailing dot. */
static size_t name_size(const char *host)
{
    size_t size = strchrnul(host, ':') - host;
    return size && host[size - 1] == '.' ? size - 1 : size;
}

static const struct app *app_for_host(const char *host)
{
    size_t size = name_size(host), suffix = strlen(APP_SUFFIX);
    const struct app *app = NULL;
    if (size > suffix && is_named(APP_SUFFIX, host + size - suffix, suffix))
        app = *find_app(host, size - suffix);
    return app ? app : first_app;
}

struct service *routes_match(const char *host, const char *path)
{
    const struct app *app = app_for_host(host);
    for (struct function *f = app ? app->functions : NULL; f && f->route_size; f = f->next) {
        size_t size = f->route_size;
        if (!strncmp(path, f->route, size) && (size == 1 || !path[size] || path[size] == '/'))
            return f->service;
    }
    return NULL;
}

struct service *routes_by_name(const char *host)
{
    const char *end = host + name_size(host);
    const char *dot = memchr(host, '.', end - host);
    const struct app *app = dot ? *find_app(dot + 1, end - dot - 1) : NULL;
    for (struct function *f = app ? app->functions : NULL; f; f = f->next)
        if (is_named(f->name, host, dot - host))
            return f->service;
    return NULL;
}
