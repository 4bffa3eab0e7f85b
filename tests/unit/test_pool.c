#include "fake_pool.h"

#include <pthread.h>

#define owners_test(test) cmocka_unit_test_setup_teardown(test, make_owners, unmap_pool)
#define RACERS 6
#define RACE_ROUNDS 100000

static struct sure_pool agent, sender, receiver;
static size_t erased_offset;
static unsigned erased_count;
static bool erasing_works;

static int make_owners(void **state)
{
    int error = map_pool(state);
    agent = (struct sure_pool){pool_base, SURE_AGENT_ID};
    sender = (struct sure_pool){pool_base, SURE_AGENT_ID + 1};
    receiver = (struct sure_pool){pool_base, UINT32_MAX};
    erased_count = 0;
    erasing_works = true;
    return error;
}

static bool next_claim_is_dirty(uint32_t count)
{
    bool dirty;
    assert_int_equal(pool_claim(&sender, count * SURE_STEP, POOL_WHOLE, &dirty).count, count);
    return dirty;
}

static void a_claim_takes_the_lowest_gap_that_fits(void **state)
{
    (void)state;
    bool dirty;
    struct pool_span gap = pool_claim(&sender, SURE_STEP + 1, POOL_WHOLE, &dirty);
    assert_true(gap.first == 0 && gap.count == 2);
    assert_int_equal(claim_steps(&receiver, 1).first, 2);
    pool_release(&sender, gap);
    assert_int_equal(claim_steps(&sender, 3).first, 3);
    assert_int_equal(claim_steps(&sender, 2).first, 0);
    assert_int_equal(steps_owned_by(sender.self), 5);
}

static void a_claim_is_dirty_if_any_step_has_been_used(void **state)
{
    (void)state;
    assert_false(next_claim_is_dirty(1));
    pool_release(&sender, (struct pool_span){0, 1});
    assert_true(next_claim_is_dirty(2));
    assert_false(next_claim_is_dirty(1));
}

static void requests_leave_the_reserve_to_replies(void **state)
{
    (void)state;
    bool dirty;
    struct pool_span request = claim_steps(&sender, POOL_SPARE_RESERVE - 1);
    assert_int_equal(pool_claim(&sender, 2 * SURE_STEP, POOL_SPARE_RESERVE, &dirty).count, 0);
    size_t size = POOL_SPARE_RESERVE * SURE_STEP;
    assert_true(pool_extend(&sender, &request, size, POOL_SPARE_RESERVE));
    assert_false(pool_extend(&sender, &request, size + 1, POOL_SPARE_RESERVE));
    assert_int_equal(pool_claim(&sender, 1, POOL_SPARE_RESERVE, &dirty).count, 0);

    assert_true(SURE_STEPS - POOL_SPARE_RESERVE >= pool_steps(SURE_MAX_BODY));
    struct pool_span rest = claim_steps(&receiver, SURE_STEPS - POOL_SPARE_RESERVE);
    assert_int_equal(pool_offset(rest) + rest.count * SURE_STEP, SURE_POOL_SIZE);
    assert_int_equal(pool_claim(&receiver, 1, POOL_WHOLE, &dirty).count, 0);
    assert_false(pool_extend(&receiver, &rest, (rest.count + 1) * SURE_STEP, POOL_WHOLE));
}

static void a_buffer_grows_in_place_or_not_at_all(void **state)
{
    (void)state;
    struct pool_span span = claim_steps(&sender, 1), gap = claim_steps(&receiver, 2);
    claim_steps(&receiver, 1);
    pool_release(&receiver, gap);

    assert_false(pool_extend(&sender, &span, 4 * SURE_STEP, POOL_WHOLE));
    assert_true(span.count == 1 && steps_owned_by(sender.self) == 1);
    assert_true(pool_extend(&sender, &span, 3 * SURE_STEP, POOL_WHOLE));
    assert_true(span.first == 0 && span.count == 3 && steps_owned_by(sender.self) == 3);
    assert_int_equal(steps_owned_by(receiver.self), 1);
}

static void only_the_owner_releases_or_offers(void **state)
{
    (void)state;
    struct pool_span span = claim_steps(&sender, 2);
    pool_release(&receiver, span);
    pool_offer(&receiver, span, LINK_CELL);
    assert_int_equal(steps_owned_by(sender.self), 2);

    pool_offer(&sender, span, LINK_CELL);
    pool_release(&sender, span);
    assert_int_equal(steps_owned_by(sender.self), 2);
}

static void an_offer_is_taken_once_and_on_its_own_link(void **state)
{
    (void)state;
    struct pool_span span = claim_steps(&sender, 3);
    assert_false(pool_take(&receiver, span, sender.self, LINK_CELL));
    pool_offer(&sender, span, LINK_CELL);
    assert_false(pool_take(&receiver, span, sender.self, OTHER_CELL));
    assert_false(pool_take(&receiver, span, agent.self, LINK_CELL));
    assert_true(pool_take(&receiver, span, sender.self, LINK_CELL));
    assert_false(pool_take(&sender, span, sender.self, LINK_CELL));
    assert_int_equal(steps_owned_by(receiver.self), 3);
}

static void a_sender_can_withdraw_its_offer(void **state)
{
    (void)state;
    struct pool_span span = claim_steps(&sender, 2);
    pool_offer(&sender, span, LINK_CELL);
    assert_true(pool_take(&sender, span, sender.self, LINK_CELL));
    assert_false(pool_take(&receiver, span, sender.self, LINK_CELL));
    pool_release(&sender, span);
    assert_pool_is_free();
}

static void a_partial_take_keeps_nothing(void **state)
{
    (void)state;
    struct pool_span offered = claim_steps(&sender, 2);
    claim_steps(&receiver, 1);
    pool_offer(&sender, offered, LINK_CELL);
    assert_false(pool_take(&receiver, (struct pool_span){0, 3}, sender.self, LINK_CELL));
    assert_int_equal(steps_owned_by(0), SURE_STEPS - 1);
    assert_int_equal(step_word(2) >> 32, receiver.self);
}

static void a_receiver_that_dies_in_mid_take_leaks_nothing(void **state)
{
    (void)state;
    for (uint32_t taken = 1; taken <= 4; taken++) {
        struct pool_span span = claim_steps(&sender, 4);
        pool_offer(&sender, span, LINK_CELL);
        assert_true(pool_take(&receiver, (struct pool_span){0, taken}, sender.self, LINK_CELL));
        pool_sweep_owner(&agent, receiver.self);
        assert_false(pool_take(&sender, span, sender.self, LINK_CELL));
        pool_sweep_offers(&sender, LINK_CELL);
        assert_pool_is_free();
    }
}

static void sweeps_free_only_what_they_name(void **state)
{
    (void)state;
    pool_offer(&sender, claim_steps(&sender, 1), LINK_CELL);
    pool_offer(&receiver, claim_steps(&receiver, 2), LINK_CELL);
    pool_offer(&sender, claim_steps(&sender, 4), OTHER_CELL);
    claim_steps(&sender, SURE_STEPS - 7);

    pool_sweep_offers(&sender, LINK_CELL);
    assert_int_equal(steps_owned_by(0), 1);
    pool_sweep_owner(&agent, sender.self);
    assert_int_equal(steps_owned_by(0), SURE_STEPS - 2);
    assert_int_equal(steps_owned_by(receiver.self), 2);
    assert_true(next_claim_is_dirty(1));
}

static bool erase(struct sure_pool *pool, size_t offset)
{
    /* Or someone could claim the step and lose what it writes. */
    assert_int_equal(step_word((offset - SURE_STEPS_OFFSET) / SURE_STEP) >> 32, pool->self);
    erased_offset = offset;
    erased_count++;
    return erasing_works;
}

static void trimming_erases_what_stayed_free_for_a_round(void **state)
{
    (void)state;
    struct pool_span reused = claim_steps(&sender, 1), idle = claim_steps(&sender, 1);
    claim_steps(&receiver, 1);
    pool_release(&sender, reused);
    pool_release(&sender, idle);
    pool_trim(&agent, erase);
    assert_int_equal(erased_count, 0);

    assert_true(next_claim_is_dirty(1));
    pool_release(&sender, reused);
    pool_trim(&agent, erase);
    assert_true(erased_count == 1 && erased_offset == pool_offset(idle));
    pool_trim(&agent, erase);
    pool_trim(&agent, erase);
    assert_int_equal(erased_count, 2);

    pool_sweep_owner(&agent, receiver.self);
    assert_pool_is_free();
    assert_false(next_claim_is_dirty(2));
}

static void a_step_that_could_not_be_erased_stays_dirty(void **state)
{
    (void)state;
    erasing_works = false;
    pool_release(&sender, claim_steps(&sender, 1));
    pool_trim(&agent, erase);
    pool_trim(&agent, erase);
    assert_int_equal(erased_count, 1);
    assert_pool_is_free();
    assert_true(next_claim_is_dirty(1));
}

static _Atomic uint32_t holders[SURE_STEPS];
static atomic_uint mishaps;

static void *race(void *argument)
{
    struct sure_pool *pool = argument;
    uint64_t random = pool->self;
    for (int round = 0; round < RACE_ROUNDS; round++) {
        bool dirty;
        size_t size = 1 + next_random(&random) % (3 * SURE_STEP);
        struct pool_span span = pool_claim(pool, size, POOL_WHOLE, &dirty);
        mishaps += span.count != pool_steps(size);
        for (uint32_t i = 0; i < span.count; i++)
            mishaps += atomic_exchange(&holders[span.first + i], pool->self) != 0;
        for (uint32_t i = 0; i < span.count; i++)
            mishaps += atomic_exchange(&holders[span.first + i], 0) != pool->self;
        pool_release(pool, span);
    }
    return NULL;
}

static void racing_claims_never_share_a_step(void **state)
{
    (void)state;
    pthread_t threads[RACERS];
    struct sure_pool pools[RACERS];
    for (uint32_t i = 0; i < RACERS; i++) {
        pools[i] = member_at(1 + i).port.pool;
        assert_int_equal(pthread_create(&threads[i], NULL, race, &pools[i]), 0);
    }
    for (int i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(mishaps, 0);
    assert_pool_is_free();
    /* Sweeps stop at the first step that was never used. */
    for (uint32_t step = 1; step < SURE_STEPS; step++)
        assert_true(step_word(step - 1) || !step_word(step));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        owners_test(a_claim_takes_the_lowest_gap_that_fits),
        owners_test(a_claim_is_dirty_if_any_step_has_been_used),
        owners_test(requests_leave_the_reserve_to_replies),
        owners_test(a_buffer_grows_in_place_or_not_at_all),
        owners_test(only_the_owner_releases_or_offers),
        owners_test(an_offer_is_taken_once_and_on_its_own_link),
        owners_test(a_sender_can_withdraw_its_offer),
        owners_test(a_partial_take_keeps_nothing),
        owners_test(a_receiver_that_dies_in_mid_take_leaks_nothing),
        owners_test(sweeps_free_only_what_they_name),
        owners_test(trimming_erases_what_stayed_free_for_a_round),
        owners_test(a_step_that_could_not_be_erased_stays_dirty),
        owners_test(racing_claims_never_share_a_step),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
