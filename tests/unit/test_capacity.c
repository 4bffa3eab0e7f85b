#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "abi/bounds.h"
#include "node/scaling/capacity.h"
#include "node/scaling/forecast.h"

static struct capacity after_requests(const struct app_function *spec, double run, double wait)
{
    return capacity_of(&(struct work){100, 100 * (run + wait), 100 * run, 100 * wait}, spec);
}

static void a_handler_that_waits_is_bound_by_its_slots(void **state)
{
    (void)state;
    struct app_function spec = {.concurrency = 4, .scale.slo = 50 * SURE_MS};
    struct capacity capacity = after_requests(&spec, 100 * SURE_US, 19900 * SURE_US);
    assert_false(capacity.is_bound_by_cpu);
    assert_int_equal(capacity.cost, 5 * SURE_MS);
    assert_in_range(capacity.crowded_at, 5, 9); /* the tenth would miss the SLO */
    assert_int_equal(capacity_needed(&capacity, &spec, 200, 4, 2), 2);
    assert_in_range(capacity_needed(&capacity, &spec, 2000, 8, 2), 11, 12);
    assert_true(capacity_needed(&capacity, &spec, 200, 200, 2) > 2);
}

static void many_sleepers_do_not_crowd_an_instance_with_slots_to_spare(void **state)
{
    (void)state;
    struct app_function spec = {.concurrency = 4096};
    assert_true(after_requests(&spec, 100 * SURE_US, SURE_SECOND).crowded_at >= 4096);
}

static void one_long_computation_crowds_an_instance(void **state)
{
    (void)state;
    struct app_function spec = {.concurrency = 128};
    struct capacity capacity = after_requests(&spec, SURE_SECOND, 0);
    assert_true(capacity.is_bound_by_cpu);
    assert_int_equal(capacity.crowded_at, 1);
    assert_int_equal(capacity_needed(&capacity, &spec, 1000, 1000, 2), 2);
}

static void nothing_is_refused_on_a_guess(void **state)
{
    (void)state;
    struct app_function spec = {.concurrency = 8};
    assert_int_equal(capacity_of(&(struct work){0, 0, 0, 0}, &spec).crowded_at, 8);
    assert_false(capacity_of(&(struct work){1, 1e9, 1e9, 0}, &spec).is_certain);
}

static void the_forecast_follows_a_ramp_smooths_noise_and_does_not_fly_off(void **state)
{
    (void)state;
    struct forecast forecast = {0};
    double next = 0;
    for (int i = 1; i <= 20; i++)
        next = forecast_next(&forecast, 100 * i);
    assert_in_range(next, 2090, 2110);
    for (int i = 0; i < 40; i++)
        next = forecast_next(&forecast, i % 2 ? 1200 : 800);
    assert_in_range(next, 900, 1100);
    for (int i = 0; i < 5; i++)
        assert_true(forecast_next(&forecast, 10000) <= 12000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_handler_that_waits_is_bound_by_its_slots),
        cmocka_unit_test(many_sleepers_do_not_crowd_an_instance_with_slots_to_spare),
        cmocka_unit_test(one_long_computation_crowds_an_instance),
        cmocka_unit_test(nothing_is_refused_on_a_guess),
        cmocka_unit_test(the_forecast_follows_a_ramp_smooths_noise_and_does_not_fly_off),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
