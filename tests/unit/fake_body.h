/* Stands in for exchange.h's services and bodies. Room is exact, so that ASan sees any overrun. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdlib.h>

#include "plane/exchange.h"

struct service {
    size_t max_body;
    bool is_full;
};

size_t service_max_body(const struct service *service)
{
    return service->max_body;
}

int body_reserve_upload(struct body *body, struct service *service, size_t more, size_t limit)
{
    assert_true(body->size + more <= limit && limit <= service->max_body);
    if (service->is_full)
        return -EBUSY;
    body->capacity = body->size + more;
    body->data = realloc(body->data, body->capacity);
    return 0;
}

size_t body_prepare_step(struct body *body, size_t coming)
{
    (void)coming;
    return body->capacity - body->size;
}

void body_free(struct body *body)
{
    free(body->data);
    *body = (struct body){0};
}

struct service *service_follow_ups(struct service *service)
{
    return service;
}

void exchange_refuse(struct exchange *exchange, int error)
{
    assert_true(exchange->service && exchange->head && error < 0);
}

void body_stall(const struct body *body)
{
    (void)body;
}

void body_unstall(const struct body *body)
{
    (void)body;
}

bool body_pool_is_clogged(const struct body *body)
{
    (void)body;
    return false;
}
