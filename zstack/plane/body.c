/* A body grows on the heap while it could still be copied, then moves into the pool for good. */
#include "plane/domain.h"

#include <linux/mman.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/* So a client that stalls holds little more than it has sent, and a body seldom moves. */
#define GROWTH 4

size_t service_max_body(const struct service *service)
{
    return service->max_body;
}

struct pool_span body_span(const struct body *body)
{
    if (!body->pool)
        return (struct pool_span){0, 0};
    size_t offset = body->data - body->pool->base - SURE_STEPS_OFFSET;
    return (struct pool_span){offset / SURE_STEP, pool_steps(body->capacity)};
}

static struct domain *domain_of(struct sure_pool *pool)
{
    return (void *)((char *)pool - offsetof(struct domain, port.pool));
}

struct body body_in_pool(struct sure_pool *pool, struct pool_span span, size_t size)
{
    if (!span.count)
        return (struct body){0};
    domain_of(pool)->bodies++;
    return (struct body){pool->base + pool_offset(span), size, span.count * SURE_STEP, pool};
}

int body_move_to_pool(struct body *body, struct sure_pool *pool, size_t capacity,
                      enum pool_reach reach)
{
    if (domain_of(pool)->has_ended)
        return -EBUSY;
    /* Old bytes need no scrubbing: a runtime shows none past the body's end. */
    struct pool_span span = body_span(body);
    if (span.count && pool_extend(pool, &span, capacity, reach)) {
        body->capacity = span.count * SURE_STEP;
        return 0;
    }
    bool dirty;
    span = pool_claim(pool, capacity, reach, &dirty);
    if (!span.count)
        return -EBUSY;
    struct body moved = body_in_pool(pool, span, body->size);
    if (body->size)
        memcpy(moved.data, body->data, body->size);
    body_free(body);
    *body = moved;
    return 0;
}

int body_reserve(struct body *body, struct service *service, size_t more, size_t limit)
{
    size_t needed = body->size + more;
    if (needed <= body->capacity)
        return 0;
    if (needed > limit)
        return -EMSGSIZE;
    size_t capacity = sure_min(GROWTH * needed, limit);
    if (needed > SURE_MAX_COPIED)
        return body_move_to_pool(body, &service->domain->port.pool, capacity, POOL_SPARE_RESERVE);

    capacity = sure_min(capacity, SURE_MAX_COPIED);
    char *data = realloc(body->data, capacity);
    if (!data)
        return -EBUSY;
    body->data = data;
    body->capacity = capacity;
    return 0;
}

/* Bodies that grow side by side move each other, so while room is plenty none has to. */
int body_reserve_upload(struct body *body, struct service *service, size_t more, size_t limit)
{
    size_t needed = body->size + more;
    if (needed > sure_max(body->capacity, SURE_MAX_COPIED) && needed <= limit &&
        !body_move_to_pool(body, &service->domain->port.pool, limit, POOL_LOWER_HALF))
        return 0;
    return body_reserve(body, service, more, limit);
}

/* Each VM that gets a huge page takes one fault for it, not 512. If this fails, only time is lost.
 */
static void make_huge_if_fresh(char *step)
{
    unsigned char is_resident;
    if (mincore(step + SURE_STEP - SURE_PAGE, SURE_PAGE, &is_resident) || is_resident & 1)
        return;
    *(volatile char *)step = 0; /* the kernel collapses only what has a page already */
    madvise(step, SURE_STEP, MADV_COLLAPSE);
}

size_t body_prepare_step(struct body *body, size_t coming)
{
    if (!body->pool)
        return body->capacity - body->size;
    size_t in_step = body->size % SURE_STEP;
    if (!in_step && coming >= SURE_STEP)
        make_huge_if_fresh(body->data + body->size);
    return SURE_STEP - in_step;
}

void body_stall(const struct body *body)
{
    domain_of(body->pool)->stalled_steps += pool_steps(body->capacity);
}

void body_unstall(const struct body *body)
{
    domain_of(body->pool)->stalled_steps -= pool_steps(body->capacity);
}

bool body_pool_is_clogged(const struct body *body)
{
    return domain_of(body->pool)->stalled_steps > SURE_STEPS / 2;
}

void body_give_away(struct body *body)
{
    if (body->pool)
        domain_of(body->pool)->bodies--;
    *body = (struct body){0};
}

void body_free(struct body *body)
{
    if (body->pool)
        pool_release(body->pool, body_span(body));
    else
        free(body->data);
    body_give_away(body);
}
