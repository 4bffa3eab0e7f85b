/*
 * Members use one pool in a random order, which may change before any atomic operation, and are
 * killed there too. No step ever has two holders, and none is lost.
 */
#include "fake_pool.h"

#include <ucontext.h>

static void yield(void);

/* The real code, with a turn for the scheduler before each of its atomic operations. */
#undef atomic_load_explicit
#undef atomic_compare_exchange_strong
#define atomic_load_explicit(word, order) (yield(), *(word))
#define atomic_compare_exchange_strong(word, from, to) \
    (yield(), __sync_bool_compare_and_swap((uint64_t *)(word), *(from), to))
#include "core/pool.c" /* NOLINT(bugprone-suspicious-include) */

#define SEEDS 5000
#define ACTIONS 30 /* by each member */
#define MEMBERS 4
#define AGENT MEMBERS
#define STEPS 12 /* so few that members often want the same one */
#define REACH ((enum pool_reach)STEPS)

/* One on each link at a time. */
struct offer {
    struct pool_span span;
    uint8_t content;
    bool is_published;
};

static struct actor {
    struct sure_pool pool;
    ucontext_t context;
    enum { RUNNING, FINISHED, KILLED, SWEPT } state;
    uint32_t stride; /* atomic operations in a turn, on average */
    struct pool_span held;
    uint8_t content;
    struct offer offers[MEMBERS]; /* by receiver */
} actors[MEMBERS + 1], *self;

static struct {
    const struct actor *holder;
    uint8_t content; /* 0 for zeros */
} model[STEPS];

static struct {
    unsigned kills, extended, taken, lost, withdrawn, erased;
} seen;

static ucontext_t scheduler;
static uint64_t random_state;
static uint32_t seed;

#define require(condition)                                    \
    do {                                                      \
        if (!(condition))                                     \
            fail_msg("with seed %u, not: " #condition, seed); \
    } while (0)

static uint32_t below(uint32_t limit)
{
    return next_random(&random_state) % limit;
}

static void yield(void)
{
    if (self->state == RUNNING && !below(self->stride))
        swapcontext(&self->context, &scheduler);
}

static uint32_t cell_between(const struct actor *sender, const struct actor *receiver)
{
    return 1 + (sender - actors) * MEMBERS + (receiver - actors);
}

static void require_content(struct pool_span span, uint8_t content)
{
    for (uint32_t step = span.first; step < span.first + span.count; step++)
        require(model[step].content == content);
}

static void hold(struct pool_span span)
{
    self->held = span;
    self->content = 1 + below(UINT8_MAX);
    for (uint32_t step = span.first; step < span.first + span.count; step++) {
        require(step < STEPS && (!model[step].holder || model[step].holder == self));
        model[step].holder = self;
        model[step].content = self->content;
    }
}

static struct pool_span let_go(struct actor *actor)
{
    struct pool_span span = actor->held;
    require_content(span, actor->content);
    for (uint32_t step = span.first; step < span.first + span.count; step++)
        model[step].holder = NULL;
    actor->held.count = 0;
    return span;
}

static void kill_member(struct actor *member)
{
    member->state = KILLED;
    let_go(member);
    seen.kills++;
}

static void claim(void)
{
    bool dirty = false;
    struct pool_span span = pool_claim(&self->pool, (1 + below(3)) * SURE_STEP, REACH, &dirty);
    if (!dirty)
        require_content(span, 0);
    hold(span);
}

static void extend(void)
{
    struct pool_span span = self->held;
    seen.extended +=
        pool_extend(&self->pool, &span, (span.count + 1 + below(2)) * SURE_STEP, REACH);
    require_content(self->held, self->content);
    hold(span);
}

static void offer_to(struct actor *receiver)
{
    struct offer *offer = &self->offers[receiver - actors];
    if (offer->span.count)
        return;
    *offer = (struct offer){.content = self->content, .span = let_go(self)};
    pool_offer(&self->pool, offer->span, cell_between(self, receiver));
    offer->is_published = true;
}

static bool take(struct actor *sender, struct actor *receiver)
{
    struct offer *offer = &sender->offers[receiver - actors];
    bool taken =
        pool_take(&self->pool, offer->span, sender->pool.self, cell_between(sender, receiver));
    if (taken) {
        require_content(offer->span, offer->content);
        hold(offer->span);
    } else {
        require(sender->state >= KILLED || receiver->state >= KILLED);
        seen.lost++;
    }
    *offer = (struct offer){0};
    return taken;
}

static void release(void)
{
    pool_release(&self->pool, let_go(self));
}

static void hear_from(struct actor *peer)
{
    if (peer->offers[self - actors].is_published) {
        /* A race with the agent's sweep would be too rare by chance alone. */
        if (peer != self && peer->state == RUNNING && self->state == RUNNING && !below(4))
            kill_member(peer);
        seen.taken += take(peer, self);
    } else if (peer->state == SWEPT && self->offers[peer - actors].is_published) {
        if (below(2))
            seen.withdrawn += take(self, peer);
        pool_sweep_offers(&self->pool, cell_between(self, peer));
        self->offers[peer - actors] = (struct offer){0};
    }
}

static void act_as_member(void)
{
    for (int i = 0; i < ACTIONS; i++) {
        struct actor *peer = &actors[below(MEMBERS)];
        uint32_t choice = below(4);
        if (!self->held.count)
            choice ? hear_from(peer) : claim();
        else if (choice == 0)
            extend();
        else if (choice == 1)
            release();
        else
            offer_to(peer);
    }
    release();
    self->state = FINISHED;
}

static bool erase(struct sure_pool *pool, size_t offset)
{
    (void)pool;
    uint32_t step = (offset - SURE_STEPS_OFFSET) / SURE_STEP;
    yield();
    require(!model[step].holder);
    if (!below(4))
        return false;
    model[step].content = 0;
    seen.erased++;
    return true;
}

static bool any_member_is(unsigned state)
{
    for (int i = 0; i < MEMBERS; i++)
        if (actors[i].state == state)
            return true;
    return false;
}

/* The survivors deal with the offers that are still open. */
static void settle(void)
{
    for (self = actors; self < actors + MEMBERS; self++) {
        for (struct actor *peer = actors; self->state == FINISHED && peer < actors + MEMBERS;
             peer++) {
            for (int direction = 0; direction < 2; direction++) {
                hear_from(peer);
                release();
            }
        }
    }
}

static void act_as_agent(void)
{
    while (any_member_is(RUNNING) || any_member_is(KILLED)) {
        struct actor *member = &actors[below(MEMBERS)];
        if (member->state == KILLED) {
            pool_sweep_owner(&self->pool, member->pool.self);
            member->state = SWEPT;
        } else {
            pool_trim(&self->pool, erase);
        }
    }
    self->state = FINISHED;
}

static void start(int index)
{
    static char stacks[MEMBERS + 1][64 * SURE_KIB];
    struct actor *actor = &actors[index];
    *actor =
        (struct actor){.pool = {pool_base, SURE_AGENT_ID + AGENT - index}, .stride = 1 << below(5)};
    getcontext(&actor->context);
    actor->context.uc_stack = (stack_t){.ss_sp = stacks[index], .ss_size = sizeof stacks[index]};
    actor->context.uc_link = &scheduler;
    makecontext(&actor->context, index == AGENT ? act_as_agent : act_as_member, 0);
}

static void run_one_seed(void)
{
    random_state = seed * 0x9e3779b97f4a7c15;
    memset(sure_cell_at(pool_base, SURE_AGENT_SEAT)->rings, 0, STEPS * sizeof(uint64_t));
    memset(model, 0, sizeof model);
    for (int i = 0; i <= AGENT; i++)
        start(i);

    while (actors[AGENT].state == RUNNING) {
        self = &actors[below(MEMBERS + 1)];
        if (self->state != RUNNING)
            continue;
        if (self != &actors[AGENT] && !below(100))
            kill_member(self);
        else
            swapcontext(&scheduler, &self->context);
        for (uint32_t step = 0; step < STEPS; step++)
            require(!model[step].holder ||
                    step_word(step) == word(model[step].holder->pool.self, 0));
    }
    settle();
    require(steps_owned_by(0) == SURE_STEPS);
}

static void no_step_is_shared_or_lost_in_any_order(void **state)
{
    (void)state;
    for (seed = 1; seed <= SEEDS; seed++)
        run_one_seed();
    assert_true(seen.kills && seen.extended && seen.taken && seen.lost && seen.withdrawn &&
                seen.erased);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(no_step_is_shared_or_lost_in_any_order, map_pool,
                                        unmap_pool),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
