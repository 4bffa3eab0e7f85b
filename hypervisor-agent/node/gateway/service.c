/* The gateway's services. A deploy reuses them wherever it can, and with them their queues. */
#include "node/agent.h"

#include "host/host.h"
#include "node/sidecar.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct service_key {
    struct service service;
    struct gateway_order order;
    bool is_own; /* of one version at a time */
    bool has_ended;
    LIST_ENTRY(service_key) entry;
};

static struct service_key **keys; /* by number, which is never used again; NULL once freed */
static size_t key_count;

struct service *service_find(uint32_t number)
{
    static struct service freed;
    return number >= key_count ? NULL : keys[number] ? &keys[number]->service : &freed;
}

static struct gateway_order order_for(const struct function *function)
{
    const struct app_function *spec = function->program.spec;
    struct gateway_order order = {
        GATEWAY_SERVICE,
        function->domain->number,
        {.service = {.timeout = spec->timeout, .max_body = spec->max_body, .kind = spec->kind}},
    };
    struct gateway_service *service = &order.service;
    service->watch = sidecar_for_gateway(function);
    service->concurrency = spec->kind == SERVICE_INSTANCE ? 0 : spec->concurrency;
    service->sends_structured = spec->sends_structured;
    snprintf(service->app, sizeof service->app, "%s", function->program.app->name);
    snprintf(service->function, sizeof service->function, "%s", spec->name);
    snprintf(service->address, sizeof service->address, "%s", spec->address ? spec->address : "");
    return order;
}

static bool can_share(const struct gateway_order *one, const struct gateway_order *other)
{
    const struct gateway_service *a = &one->service, *b = &other->service;
    return one->domain == other->domain && a->kind == b->kind && a->concurrency == b->concurrency &&
           a->sends_structured == b->sends_structured && !strcmp(a->function, b->function) &&
           !strcmp(a->address, b->address);
}

static struct service *bind_key(struct site *site, struct function *function, bool is_own)
{
    struct gateway_order order = order_for(function);
    struct service_key *key = LIST_FIRST(&site->services);
    while (key && !(!key->has_ended && can_share(&key->order, &order) && key->is_own == is_own &&
                    !(is_own && key->service.function)))
        key = LIST_NEXT(key, entry);
    if (!key) {
        keys = host_grow(keys, key_count, sizeof(struct service_key *));
        key = keys[key_count] = host_calloc(1, sizeof *key);
        key->service.number = key_count++;
        key->is_own = is_own;
        LIST_INSERT_HEAD(&site->services, key, entry);
    }
    key->order = order;
    key->order.service.number = key->service.number;
    key->service.function = function;
    gateway_order(&key->order);
    return &key->service;
}

void service_bind(struct site *site, struct function *function)
{
    function->service = bind_key(site, function, false);
}

void service_bind_own(struct site *site, struct function *function)
{
    function->own_service = bind_key(site, function, true);
}

static struct service_key *store_of(const struct site *site)
{
    struct service_key *key = LIST_FIRST(&site->services);
    while (key && (key->has_ended || key->order.service.kind != SERVICE_STORE))
        key = LIST_NEXT(key, entry);
    return key;
}

bool service_has_store(const struct site *site)
{
    return store_of(site);
}

static void send_end(const struct service_key *key)
{
    struct gateway_order order = key->order;
    order.kind = GATEWAY_SERVICE_END;
    gateway_order(&order);
}

static void end(struct service_key *key)
{
    if (!key->has_ended)
        send_end(key);
    key->has_ended = true;
}

void service_end_store(struct site *site)
{
    for (struct service_key *key; (key = store_of(site));)
        end(key);
}

void service_end_all(struct site *site, const struct domain *domain)
{
    for (struct service_key *key = LIST_FIRST(&site->services), *next; key; key = next) {
        next = LIST_NEXT(key, entry);
        if (key->order.domain != domain->number)
            continue;
        end(key);
        keys[key->service.number] = NULL;
        LIST_REMOVE(key, entry);
        free(key);
    }
}

void service_introduce_all(void)
{
    for (size_t i = 0; i < key_count; i++) {
        if (keys[i])
            gateway_order(&keys[i]->order);
        if (keys[i] && keys[i]->has_ended)
            send_end(keys[i]);
    }
}
