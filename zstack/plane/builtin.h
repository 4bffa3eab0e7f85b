/*
 * A service that the gateway answers itself. Its exchanges queue like any other's, and its callers
 * reach it over a bridge. All of this runs on the event loop, so none of it may block.
 */
#pragma once

#include "contract/orders.h"
#include "plane/exchange.h"

struct builtin {
    /* Makes one service's state, which lasts as long as the gateway. Returns 0 or -errno. */
    int (*open)(const struct gateway_service *order, void **state);
    /*
     * Sets exchange->job, returns 0 and calls builtin_finish later, never from inside this call.
     * Or leaves it waiting with -EAGAIN, to be asked again whenever its domain is pumped. Or fails
     * it with any other -errno. The head and body are the caller's choice, last until the exchange
     * ends, and a guest may still change a body that is in a pool.
     * Nothing here enforces exchange->deadline after this: a calling function times out by itself.
     */
    int (*start)(void *state, struct exchange *exchange);
    /* The exchange has gone: do not touch it again, or finish it. */
    void (*abandon)(void *job);
    /* Nothing more will be started, so it lets go of its files. May be NULL. */
    void (*close)(void *state);
};

extern const struct builtin builtin_store, builtin_export;
extern const struct builtin *const builtins[SERVICE_KINDS];

/* Ends a started exchange. Copies `data`, of any size, unless the body is in `pages`. */
void builtin_finish(struct exchange *exchange, struct reply *reply);

/* For the data plane. Leaves a service that instances answer as it is. Returns 0 or -errno. */
int builtin_open(struct service *service, const struct gateway_service *order);
void builtin_close(struct service *service);
