#include "core/pool.h"

/* The low half of a word without an owner. */
enum {
    NEVER_USED, /* claims go upwards, so every step after this one is unused too */
    ZEROED,
    FREED,
    FREED_LONG_AGO,
};

static _Atomic uint64_t *words(const struct sure_pool *pool)
{
    return (_Atomic uint64_t *)sure_cell_at(pool->base, SURE_AGENT_SEAT)->rings;
}

static uint64_t word(uint32_t owner, uint32_t offer)
{
    return (uint64_t)owner << 32 | offer;
}

static uint32_t owner_of(uint64_t value)
{
    return value >> 32;
}

static uint64_t load(const struct sure_pool *pool, uint32_t step)
{
    return atomic_load_explicit(&words(pool)[step], memory_order_relaxed);
}

/* Orders the old owner's use of the step before the new owner's. */
static bool change(struct sure_pool *pool, uint32_t step, uint64_t from, uint64_t to)
{
    return atomic_compare_exchange_strong(&words(pool)[step], &from, to);
}

/* Returns how many steps it changed before the first that did not hold `from`. */
static uint32_t change_span(struct sure_pool *pool, struct pool_span span, uint64_t from,
                            uint64_t to)
{
    uint32_t done = 0;
    while (done < span.count && change(pool, span.first + done, from, to))
        done++;
    return done;
}

static bool claim_span(struct sure_pool *pool, struct pool_span span, bool *dirty)
{
    *dirty = false;
    for (uint32_t i = 0; i < span.count; i++) {
        uint64_t value = load(pool, span.first + i);
        if (owner_of(value) || !change(pool, span.first + i, value, word(pool->self, 0))) {
            pool_release(pool, (struct pool_span){span.first, i});
            return false;
        }
        *dirty |= value > ZEROED;
    }
    return true;
}

struct pool_span pool_claim(struct sure_pool *pool, size_t size, enum pool_reach reach, bool *dirty)
{
    uint32_t count = pool_steps(size), run = 0;
    for (uint32_t step = 0; step < (uint32_t)reach; step++) {
        run = owner_of(load(pool, step)) ? 0 : run + 1;
        if (run < count)
            continue;
        struct pool_span span = {step + 1 - count, count};
        if (claim_span(pool, span, dirty))
            return span;
        run--;
    }
    return (struct pool_span){0, 0};
}

bool pool_extend(struct sure_pool *pool, struct pool_span *span, size_t size, enum pool_reach reach)
{
    bool dirty;
    struct pool_span more = {span->first + span->count, pool_steps(size) - span->count};
    if (more.first + more.count > (uint32_t)reach || !claim_span(pool, more, &dirty))
        return false;
    span->count += more.count;
    return true;
}

void pool_release(struct sure_pool *pool, struct pool_span span)
{
    change_span(pool, span, word(pool->self, 0), FREED);
}

void pool_offer(struct sure_pool *pool, struct pool_span span, uint32_t name)
{
    change_span(pool, span, word(pool->self, 0), word(pool->self, name));
}

bool pool_take(struct sure_pool *pool, struct pool_span span, uint32_t owner, uint32_t name)
{
    uint32_t taken = change_span(pool, span, word(owner, name), word(pool->self, 0));
    if (taken < span.count)
        pool_release(pool, (struct pool_span){span.first, taken});
    return taken == span.count;
}

uint32_t pool_count_offers(const struct sure_pool *pool, uint32_t cell)
{
    uint32_t count = 0;
    uint64_t value;
    for (uint32_t step = 0; step < SURE_STEPS && (value = load(pool, step)) != NEVER_USED; step++)
        count += owner_of(value) == pool->self && (uint16_t)value &&
                 (cell == POOL_ANY_LINK || (uint16_t)value == cell);
    return count;
}

static void sweep(struct sure_pool *pool, uint64_t wanted, uint64_t mask)
{
    uint64_t value;
    for (uint32_t step = 0; step < SURE_STEPS && (value = load(pool, step)) != NEVER_USED; step++)
        if ((value & mask) == wanted)
            change(pool, step, value, FREED);
}

void pool_sweep_offers(struct sure_pool *pool, uint32_t cell)
{
    sweep(pool, word(pool->self, cell), word(UINT32_MAX, pool_offer_name(UINT16_MAX, 0)));
}

void pool_sweep_owner(struct sure_pool *pool, uint32_t owner)
{
    sweep(pool, word(owner, 0), word(UINT32_MAX, 0));
}

void pool_trim(struct sure_pool *pool, bool (*erase)(struct sure_pool *, size_t offset))
{
    uint64_t value, mine = word(pool->self, 0);
    for (uint32_t step = 0; step < SURE_STEPS && (value = load(pool, step)) != NEVER_USED; step++) {
        if (value == FREED)
            change(pool, step, FREED, FREED_LONG_AGO);
        if (value == FREED_LONG_AGO && change(pool, step, value, mine)) {
            value = erase(pool, pool_offset((struct pool_span){step, 1})) ? ZEROED : FREED;
            change(pool, step, mine, value);
        }
    }
}
