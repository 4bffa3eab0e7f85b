/* Each app's subscriptions and exports. */
#include "events/hub.h"

#include "plane/builtin.h"
#include "plane/domain.h"
#include "plane/routes.h"

#include <openssl/crypto.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void *spaces; /* a tree, by name */
static struct topic_space staged = {
    .subscriptions = STAILQ_HEAD_INITIALIZER(staged.subscriptions),
    .imports = STAILQ_HEAD_INITIALIZER(staged.imports),
};

/* A space starts with its name. */
static int compare_names(const void *one, const void *other)
{
    return strcmp(one, other);
}

struct topic_space *events_space(const char *app, size_t size)
{
    char name[SURE_MAX_NAME + 1] = "";
    if (size >= sizeof name || memchr(app, 0, size))
        return NULL;
    struct topic_space **found = tfind(memcpy(name, app, size), &spaces, compare_names);
    return found ? *found : NULL;
}

struct topic_space *events_space_of_host(const char *host)
{
    const char *app = routes_app_of(host);
    return app ? events_space(app, strlen(app)) : NULL;
}

const char *events_app(const struct topic_space *space)
{
    return space->app;
}

int spaces_stage(enum gateway_order_kind kind, const struct gateway_route *order)
{
    if (kind == GATEWAY_EXPORT_SECRET)
        return (staged.secret = strdup(order->path)) ? 0 : -ENOMEM;
    size_t size = strlen(order->path) + 1;
    struct filter *filter = malloc(sizeof *filter + size);
    if (!filter)
        return -ENOMEM;
    memcpy(filter->text, order->path, size);
    filter->service = kind == GATEWAY_SUBSCRIPTION ? service_numbered(order->service) : NULL;
    STAILQ_INSERT_TAIL(filter->service ? &staged.subscriptions : &staged.imports, filter, entry);
    if (filter->service && filter->service->builtin == &builtin_export)
        staged.export = filter->service;
    return 0;
}

static void replace(struct filters *filters, struct filters *with)
{
    for (struct filter *filter = STAILQ_FIRST(filters), *next; filter; filter = next) {
        next = STAILQ_NEXT(filter, entry);
        free(filter);
    }
    STAILQ_INIT(filters);
    STAILQ_CONCAT(filters, with);
}

int spaces_commit(const char *app)
{
    struct topic_space *space = events_space(app, strlen(app));
    if (!space) {
        if (!(space = calloc(1, sizeof *space)))
            return -ENOMEM;
        snprintf(space->app, sizeof space->app, "%s", app);
        if (!tsearch(space, &spaces, compare_names)) {
            free(space);
            return -ENOMEM;
        }
    }
    replace(&space->subscriptions, &staged.subscriptions);
    replace(&space->imports, &staged.imports);
    space->secret_serial += !staged.secret != !space->secret ||
                            (staged.secret && strcmp(staged.secret, space->secret) != 0);
    free(space->secret);
    space->secret = staged.secret;
    space->export = staged.export;
    staged.secret = NULL;
    staged.export = NULL;
    export_announce_change(space);
    return 0;
}

const char *events_secret(const struct topic_space *space)
{
    return space->secret;
}

bool events_admits(const struct topic_space *space, const void *secret, size_t size)
{
    return space->secret && size == strlen(space->secret) &&
           !CRYPTO_memcmp(secret, space->secret, size);
}

uint64_t events_secret_serial(const struct topic_space *space)
{
    return space->secret_serial;
}

/* Topics that start with a dollar are the platform's own. */
bool events_may_publish(const struct topic_space *space, const char *topic)
{
    const struct filter *filter;
    STAILQ_FOREACH (filter, &space->imports, entry)
        if (topic[0] != '$' && topic_matches(filter->text, topic))
            return true;
    return false;
}

/* Whether some topic matches both. */
static bool overlap(const char *one, const char *other)
{
    for (;; one++, other++) {
        if (*one == '#' || *other == '#')
            return true;
        const char *one_end = topic_level_end(one), *other_end = topic_level_end(other);
        if (*one != '+' && *other != '+' &&
            (one_end - one != other_end - other || strncmp(one, other, one_end - one) != 0))
            return false;
        one = one_end;
        other = other_end;
        if (!*one || !*other)
            return (!*one || one[1] == '#') && (!*other || other[1] == '#');
    }
}

static bool is_exported(const struct topic_space *space,
                        bool (*relation)(const char *, const char *), const char *text)
{
    const struct filter *filter;
    STAILQ_FOREACH (filter, &space->subscriptions, entry)
        if (filter->service == space->export && relation(filter->text, text))
            return true;
    return false;
}

bool events_may_subscribe(const struct topic_space *space, const char *filter)
{
    return is_exported(space, overlap, filter);
}

bool events_is_exported(const struct topic_space *space, const char *topic)
{
    return is_exported(space, topic_matches, topic);
}

const struct filter *spaces_next_match(const struct topic_space *space, const struct filter *after,
                                       const char *topic)
{
    const struct filter *filter =
        after ? STAILQ_NEXT(after, entry) : STAILQ_FIRST(&space->subscriptions);
    while (filter &&
           ((after && filter->service == after->service) || !topic_matches(filter->text, topic)))
        filter = STAILQ_NEXT(filter, entry);
    return filter;
}

size_t events_max_body(const struct topic_space *space, const char *topic)
{
    size_t most = SURE_MAX_BODY;
    const struct filter *match = spaces_next_match(space, NULL, topic);
    if (!match)
        return GATEWAY_MAX_EXPORT;
    for (; match; match = spaces_next_match(space, match, topic))
        most = sure_min(most, service_max_body(match->service));
    return most;
}
