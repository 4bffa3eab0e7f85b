/*
 * Who owns each 2 MiB step of a pool. A step has one atomic word: its owner, and the link on which
 * it is on offer. Every change is one compare-and-swap of one word, and there is no free list, so a
 * member may die at any instruction. What it owned, the agent sweeps up; what it was offered, the
 * sender does. An offer is withdrawn only once its receiver is dead, but by then its steps may be
 * on offer again, so the word also says with which message.
 */
#pragma once

#include "abi/wire.h"

#include <stdbool.h>
#include <stddef.h>

struct sure_pool {
    char *base;
    uint32_t self; /* this member's id */
};

/* A buffer. With a count of 0 there is none. */
struct pool_span {
    uint32_t first, count;
};

static inline uint32_t pool_steps(size_t size)
{
    return (size + SURE_STEP - 1) / SURE_STEP;
}

static inline size_t pool_offset(struct pool_span span)
{
    return SURE_STEPS_OFFSET + span.first * SURE_STEP;
}

/* New requests from outside leave a quarter of the pool alone, so that replies still fit. */
enum pool_reach {
    POOL_LOWER_HALF = SURE_STEPS / 2,
    POOL_SPARE_RESERVE = SURE_STEPS / 4 * 3,
    POOL_WHOLE = SURE_STEPS
};

/*
 * Takes the lowest free steps, which are the likeliest to be warm. *dirty says whether they may
 * hold anything but zeros. Returns an empty span if the pool is full.
 */
struct pool_span pool_claim(struct sure_pool *pool, size_t size, enum pool_reach reach,
                            bool *dirty);
/* Grows a buffer where it is, to hold `size`. False if the steps after it are not free. */
bool pool_extend(struct sure_pool *pool, struct pool_span *span, size_t size,
                 enum pool_reach reach);
void pool_release(struct sure_pool *pool, struct pool_span span);

/* An offer's name. `message` differs between any two that are in the link's ring at once. */
static inline uint32_t pool_offer_name(uint16_t cell, uint16_t message)
{
    return (uint32_t)message << 16 | cell;
}
_Static_assert(SURE_CELLS <= UINT16_MAX, "an offer's name holds its cell");

void pool_offer(struct sure_pool *pool, struct pool_span span, uint32_t name);
/* Takes what `owner` offered as `name`: all of it, or none. The owner itself can withdraw so. */
bool pool_take(struct sure_pool *pool, struct pool_span span, uint32_t owner, uint32_t name);

/* The steps that this member has on offer on a link, or on any. */
#define POOL_ANY_LINK 0
uint32_t pool_count_offers(const struct sure_pool *pool, uint32_t cell);
/* Frees this member's offers on a link whose peer has died. */
void pool_sweep_offers(struct sure_pool *pool, uint32_t cell);
/* Frees all that a dead member owned. */
void pool_sweep_owner(struct sure_pool *pool, uint32_t owner);

/*
 * Passes `erase` each step that has been free since the call before, to give its memory back.
 * `erase` says whether the step now reads as zeros.
 */
void pool_trim(struct sure_pool *pool, bool (*erase)(struct sure_pool *, size_t offset));
