/* The buffers that the function holds. A handle is 1 + the buffer's first step. */
#include "runtime/runtime.h"

#define QUOTA_STEPS (CONFIG_SURE_BUFFER_QUOTA_MIB * SURE_MIB / SURE_STEP)

static uint32_t held_size[SURE_STEPS]; /* by first step; 0 where no held buffer starts */
static uint32_t held_steps;
static uint64_t most_on_offer; /* sent, and perhaps not yet taken */

static size_t whole_pages(size_t size)
{
    return sure_round_up(size, SURE_PAGE);
}

bool buffer_fits_quota(struct pool_span buffer)
{
    return held_steps + buffer.count <= QUOTA_STEPS;
}

/* What waits in a ring counts too, or a slow callee would let its caller fill the pool. */
static bool fits_with_offers(uint64_t steps, uint64_t limit)
{
    if (held_steps + most_on_offer + steps > limit)
        most_on_offer = pool_count_offers(&runtime.port.pool, POOL_ANY_LINK);
    return held_steps + most_on_offer + steps <= limit;
}

bool buffer_fits_link(struct pool_span buffer, const struct sure_link *link)
{
    return !buffer.count || most_on_offer + buffer.count <= QUOTA_STEPS ||
           pool_count_offers(&runtime.port.pool, link->cell) + buffer.count <= QUOTA_STEPS;
}

bool buffer_would_be_hoarded(struct pool_span buffer)
{
    return buffer.count && !fits_with_offers(buffer.count, 2 * QUOTA_STEPS);
}

/* The function sees whole pages, so from `keep` on they must hold nothing of an older message. */
static uint64_t hand_over(struct pool_span buffer, size_t size, size_t keep)
{
    platform_reach(pool_offset(buffer), size);
    if (keep < whole_pages(size))
        __builtin_memset(runtime.port.pool.base + pool_offset(buffer) + keep, 0,
                         whole_pages(size) - keep);
    held_size[buffer.first] = size;
    held_steps += buffer.count;
    return platform_show(buffer, size);
}

uint64_t buffer_give(struct pool_span buffer, size_t size)
{
    return hand_over(buffer, size, size);
}

#define REFUSE(why) refuse(why, sizeof(why) - 1)

static int refuse(const char *why, size_t size)
{
    static const char *last_told;
    if (why != last_told && agent_tell(SURE_CONTROL_LOG, why, size))
        last_told = why;
    return -ENOMEM;
}

int buffer_allocate(struct sure_op *op)
{
    size_t size = op->body_size;
    if (!size || size > SURE_MAX_BODY)
        return -EMSGSIZE;
    /* Untaken replies have a quota of their own, or one caller could use up its callee's. */
    uint64_t steps = pool_steps(size);
    if (!fits_with_offers(steps, QUOTA_STEPS) &&
        !fits_with_offers(steps, QUOTA_STEPS + sure_min(callee_count_offers(), QUOTA_STEPS)))
        return REFUSE("its large messages have reached their quota\n");

    bool dirty;
    struct pool_span buffer = pool_claim(&runtime.port.pool, size, POOL_WHOLE, &dirty);
    if (!buffer.count)
        return REFUSE("its domain's pool is full\n");
    op->buffer = buffer.first + 1;
    op->body = hand_over(buffer, size, dirty ? 0 : whole_pages(size));
    return 0;
}

struct pool_span buffer_held(uint32_t handle, size_t size)
{
    uint32_t first = handle - 1;
    if (first >= SURE_STEPS || !held_size[first] || size > held_size[first])
        runtime_die("it used a message that it does not own");
    return (struct pool_span){first, pool_steps(held_size[first])};
}

const char *buffer_bytes(struct pool_span buffer, size_t size)
{
    platform_reach(pool_offset(buffer), size);
    return runtime.port.pool.base + pool_offset(buffer);
}

void buffer_revoke(struct pool_span buffer)
{
    if (!buffer.count)
        return;
    platform_hide(buffer);
    held_size[buffer.first] = 0;
    held_steps -= buffer.count;
    most_on_offer += buffer.count;
}

void buffer_free(uint32_t handle)
{
    struct pool_span buffer = buffer_held(handle, 0);
    buffer_revoke(buffer);
    pool_release(&runtime.port.pool, buffer);
}
