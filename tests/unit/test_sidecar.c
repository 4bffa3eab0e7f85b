#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "core/gcra.h"
#include "core/sidecar/sidecar.h"
#include "core/tally.h"
#include "core/trace.h"

#define THREADS 8

SIDECAR_DECLARE(deny)

static size_t pick(size_t count)
{
    static uint64_t sequence;
    return trace_random(&sequence) % count;
}

static void fill(char *text, size_t size)
{
    for (size_t i = 0; i < size; i++)
        text[i] = "ab\xff"[pick(3)];
}

static int deny(const char *body, size_t size)
{
    struct sure_message message = {.body = body, .body_size = size};
    return sidecar_deny.admit(NULL, &(struct sidecar_passage){.message = &message});
}

static void deny_agrees_with_memmem(void **state)
{
    (void)state;
    for (int round = 0; round < 2000; round++) {
        char texts[64], *end = texts, body[24];
        for (size_t count = 1 + pick(5); count--; *end++ = 0) {
            size_t size = 1 + pick(6);
            fill(end, size);
            end += size;
        }
        sidecar_deny.configure((struct sidecar_setting){texts, end - texts});
        for (size_t size = 0; size < sizeof body; size++) {
            fill(body, size);
            bool holds = false;
            for (const char *text = texts; text < end; text += strlen(text) + 1)
                holds |= memmem(body, size, text, strlen(text)) != NULL;
            assert_int_equal(deny(body, size), holds ? -EPERM : 0);
        }
    }
}

static void deny_takes_the_longest_text(void **state)
{
    (void)state;
    char text[SURE_MAX_SETTING] = "";
    memset(text, 'a', sizeof text - 1);
    sidecar_deny.configure((struct sidecar_setting){text, sizeof text});
    assert_int_equal(deny(text, sizeof text - 2), 0);
    assert_int_equal(deny(text, sizeof text - 1), -EPERM);
}

static void gcra_allows_its_burst_and_then_its_rate(void **state)
{
    (void)state;
    _Atomic uint64_t word = 0;
    const struct sure_rate rate = {10, 30};
    for (int i = 0; i < 3; i++)
        assert_int_equal(gcra_take(&word, rate, 1000), 0);
    assert_int_equal(gcra_wait(&word, rate, 1004), 6);
    int allowed = 0;
    for (uint64_t now = 1000; now <= 2000; now++)
        allowed += !gcra_take(&word, rate, now);
    assert_int_equal(allowed, 100);
    gcra_refund(&word, rate);
    assert_int_equal(gcra_take(&word, rate, 2000), 0);
    assert_int_equal(gcra_take(&word, rate, 2000), 10);
}

static _Atomic uint64_t shared_word, taken;

static void *take_all(void *rate)
{
    while (!gcra_wait(&shared_word, *(struct sure_rate *)rate, 1))
        taken += !gcra_take(&shared_word, *(struct sure_rate *)rate, 1);
    return NULL;
}

static void gcra_is_exact_between_threads(void **state)
{
    (void)state;
    struct sure_rate rate = {1, 2000000};
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, take_all, &rate), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(taken, rate.burst);
}

static void a_bound_belongs_to_its_bucket(void **state)
{
    (void)state;
    struct sure_tally tally = {0};
    tally_call(&tally, 200, tally_bounds[0]);
    tally_call(&tally, 599, tally_bounds[0] + 1);
    tally_call(&tally, -EPROTO, SURE_MAX_TIMEOUT);
    const size_t ones[] = {
        SURE_TALLY_BUCKETS, SURE_TALLY_BUCKETS + 1, SURE_TALLY_BUCKETS + SURE_BUCKETS - 1,
        SURE_ENDING_2XX,    SURE_ENDING_5XX,        SURE_ENDING_FAILED};
    for (size_t i = 0; i < sizeof ones / sizeof *ones; i++)
        assert_int_equal(tally.counts[ones[i]], 1);
}

static void an_entry_stays_inside_a_head_that_is_cut_short(void **state)
{
    (void)state;
    static const char whole[] = ":pathos\0x\0:method\0GET\0:path\0/a";
    for (size_t size = 1; size <= sizeof whole; size++) {
        char *head = memcpy(malloc(size), whole, size);
        struct sure_entry entry;
        entry_describe(&entry, &(struct sure_message){.head = head, .head_size = size});
        assert_memory_equal(entry.path, "/a",
                            size == sizeof whole ? sizeof "/a" : strlen(entry.path));
        free(head);
    }
}

static void a_state_that_would_split_a_header_is_dropped(void **state)
{
    (void)state;
    struct sure_trace sent = {.state = "a=1\r\nHost: other"}, kept;
    trace_load(&kept, &(struct sure_message){.trace = &sent, .trace_size = TRACE_MIN_SIZE + 3});
    assert_string_equal(kept.state, "a=1");
    trace_load(&kept, &(struct sure_message){.trace = &sent, .trace_size = TRACE_MIN_SIZE + 9});
    assert_string_equal(kept.state, "");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deny_agrees_with_memmem),
        cmocka_unit_test(deny_takes_the_longest_text),
        cmocka_unit_test(gcra_allows_its_burst_and_then_its_rate),
        cmocka_unit_test(gcra_is_exact_between_threads),
        cmocka_unit_test(a_bound_belongs_to_its_bucket),
        cmocka_unit_test(an_entry_stays_inside_a_head_that_is_cut_short),
        cmocka_unit_test(a_state_that_would_split_a_header_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
