/* A pool in private memory, and members whose doorbells only count. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>
#include <sys/mman.h>

#include "core/link.h"

enum { CALLER_SEAT = 1, CALLEE_SEAT, LINK_CELL, OTHER_CELL };

struct member {
    struct sure_port port;
    uint32_t seat;
    unsigned doorbells_rung;
};

static char *pool_base;

static inline int map_pool(void **state)
{
    (void)state;
    pool_base = mmap(NULL, SURE_POOL_SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return pool_base == MAP_FAILED ? -1 : 0;
}

static inline int unmap_pool(void **state)
{
    (void)state;
    return munmap(pool_base, SURE_POOL_SIZE);
}

static inline void count_doorbell(struct sure_link *link)
{
    ((struct member *)link->port)->doorbells_rung++;
}

static inline struct member member_at(uint32_t seat)
{
    struct sure_port port = {
        .pool = {pool_base, SURE_AGENT_ID + 100 + seat},
        .seat = &sure_cell_at(pool_base, seat)->seat,
        .ring_doorbell = count_doorbell,
    };
    return (struct member){.port = port, .seat = seat};
}

/* What the agent says of a link to `peer`. */
static inline struct sure_control link_to(const struct member *peer, uint32_t cell)
{
    return (struct sure_control){
        .cell = cell, .peer = peer->port.pool.self, .peer_seat = peer->seat};
}

static inline struct pool_span claim_steps(struct sure_pool *pool, uint32_t count)
{
    bool dirty;
    struct pool_span span = pool_claim(pool, count * SURE_STEP, POOL_WHOLE, &dirty);
    assert_int_equal(span.count, count);
    return span;
}

static inline uint64_t step_word(uint32_t step)
{
    return ((_Atomic uint64_t *)sure_cell_at(pool_base, SURE_AGENT_SEAT)->rings)[step];
}

/* With an owner of 0: the free steps. Steps on offer count as their sender's. */
static inline uint32_t steps_owned_by(uint32_t owner)
{
    uint32_t count = 0;
    for (uint32_t step = 0; step < SURE_STEPS; step++)
        count += step_word(step) >> 32 == owner;
    return count;
}

static inline void assert_pool_is_free(void)
{
    assert_int_equal(steps_owned_by(0), SURE_STEPS);
}

/* The same numbers on every run. The state may not be 0. */
static inline uint64_t next_random(uint64_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 7;
    *state ^= *state << 17;
    return *state;
}
