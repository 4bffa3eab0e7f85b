/* The crew on its own. tests/e2e/test_crew.py has it carry real connections. */
#include <ev.h>
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "tcp/crew.h"
#include "tcp/spare_cores.h"

#define THREADS 5 /* more than cores */
#define JOBS 100

static struct job {
    struct chore chore; /* first */
    unsigned worked, ended, repeats;
} jobs[JOBS];
static const struct job *last_ended;

static void count(struct chore *chore)
{
    ((struct job *)chore)->worked++;
}

static void end(struct chore *chore);
static const struct chore_kind counting = {count, end};

static void end(struct chore *chore)
{
    struct job *job = (struct job *)chore;
    assert_int_equal(job->worked, ++job->ended);
    assert_true(job > last_ended);
    last_ended = job;
    if (job->ended <= job->repeats)
        crew_add(chore, &counting);
}

/* It would never return if the loop slept while a chore waits. */
static void turn(void)
{
    last_ended = NULL;
    ev_run(EV_DEFAULT, EVRUN_ONCE);
}

static void each_chore_is_worked_once_a_turn_and_ended_in_order(void **state)
{
    (void)state;
    for (size_t i = 0; i < JOBS; i++) {
        jobs[i] = (struct job){.repeats = 20 * i};
        crew_add(&jobs[i].chore, &counting);
    }
    crew_cancel(&jobs[0].chore);
    for (unsigned turns = 1; chore_is_waiting(&jobs[JOBS - 1].chore); turns++) {
        turn();
        assert_int_equal(jobs[JOBS - 1].ended, turns);
    }
    for (size_t i = 0; i < JOBS; i++)
        assert_int_equal(jobs[i].worked, i ? jobs[i].repeats + 1 : 0);
}

static pthread_barrier_t all_here;

static void meet(struct chore *chore)
{
    pthread_barrier_wait(&all_here);
    count(chore);
}

static void all_threads_work_at_once(void **state)
{
    (void)state;
    static const struct chore_kind meeting = {meet, end};
    pthread_barrier_init(&all_here, NULL, THREADS);
    for (size_t i = 0; i < THREADS; i++) {
        jobs[i] = (struct job){0};
        crew_add(&jobs[i].chore, &meeting);
    }
    turn();
    assert_ptr_equal(last_ended, &jobs[THREADS - 1]);
}

static void cores_are_spare_only_if_wanted_and_free(void **state)
{
    (void)state;
    assert_int_equal(spare_cores_given(0.5, 7), 0);
    assert_int_equal(spare_cores_given(1, 0.1), 0);
    assert_int_equal(spare_cores_given(0.9, 0), 0);
    assert_int_equal(spare_cores_given(1, 0.8), 1);
    assert_int_equal(spare_cores_given(1.8, 0), 1); /* the same, once it is in use */
    assert_int_equal(spare_cores_given(1, 7), 7);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_chore_is_worked_once_a_turn_and_ended_in_order),
        cmocka_unit_test(all_threads_work_at_once),
        cmocka_unit_test(cores_are_spare_only_if_wanted_and_free),
    };
    crew_start(THREADS);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
