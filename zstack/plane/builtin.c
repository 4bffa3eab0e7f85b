#include "plane/builtin.h"

#include "plane/domain.h"

#include <string.h>

int builtin_open(struct service *service, const struct gateway_service *order)
{
    service->builtin = builtins[order->kind];
    return service->builtin ? service->builtin->open(order, &service->builtin_state) : 0;
}

void builtin_close(struct service *service)
{
    if (service->builtin && service->builtin->close)
        service->builtin->close(service->builtin_state);
}

/* A body that is too large for a ring has to be in a pool, as an instance's reply would be. */
static void move_to_pages(struct reply *reply, struct sure_pool *pool)
{
    if (body_move_to_pool(&reply->pages, pool, reply->size, POOL_WHOLE)) {
        *reply = (struct reply){.status = -EBUSY};
        return;
    }
    reply->data = memcpy(reply->pages.data, reply->data, reply->size);
    reply->pages.size = reply->size;
}

void builtin_finish(struct exchange *exchange, struct reply *reply)
{
    if (!reply->pages.pool && reply->size > CONFIG_SURE_COPY_THRESHOLD)
        move_to_pages(reply, &exchange->service->domain->port.pool);
    exchange_finish(exchange, reply);
}
