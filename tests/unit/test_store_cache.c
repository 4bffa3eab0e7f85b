#include "config.h"
#include "store/database.h"

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The cache only compares these. Each test has its own. */
static const char owners[8];
#define STORE(number) ((const struct store *)&owners[number])

static void offer(const struct store *store, uint64_t hash, uint64_t ticket, size_t size)
{
    static char value[STORE_MAX_VALUE];
    struct record *record = record_new("k", 1, value, size);
    cache_offer(store, hash, ticket, record);
    record_release(record);
}

static void read_in(const struct store *store, uint64_t hash, size_t size)
{
    offer(store, hash, cache_begin_read(hash), size);
}

static bool holds(const struct store *store, uint64_t hash, const char *key)
{
    struct record *record = cache_find(store, hash, key, strlen(key));
    bool is_found = record;
    record_release(record);
    return is_found;
}

static void a_record_answers_only_its_own_store_and_key(void **state)
{
    (void)state;
    read_in(STORE(0), 1, 1);
    assert_true(holds(STORE(0), 1, "k"));
    assert_false(holds(STORE(0), 1, "j"));
    assert_false(holds(STORE(1), 1, "k"));
}

static void a_read_that_overlaps_a_write_is_not_kept(void **state)
{
    (void)state;
    bool was_cached;
    uint64_t before = cache_begin_read(2);
    cache_begin_write(STORE(2), 2, &was_cached);
    uint64_t during = cache_begin_read(2);
    offer(STORE(2), 2, during, 1);
    cache_end_write(2);
    offer(STORE(2), 2, before, 1);
    offer(STORE(2), 2, during, 1);
    assert_false(holds(STORE(2), 2, "k"));
    read_in(STORE(2), 2, 1);
    assert_true(holds(STORE(2), 2, "k"));
}

static void only_the_last_write_is_kept(void **state)
{
    (void)state;
    bool was_cached;
    read_in(STORE(3), 3, 1);
    uint64_t first = cache_begin_write(STORE(3), 3, &was_cached);
    assert_true(was_cached);
    uint64_t last = cache_begin_write(STORE(3), 3, &was_cached);
    cache_end_write(3);
    offer(STORE(3), 3, first, 1);
    assert_false(holds(STORE(3), 3, "k"));
    cache_end_write(3);
    offer(STORE(3), 3, last, 1);
    assert_true(holds(STORE(3), 3, "k"));
}

static void the_least_lately_read_make_room(void **state)
{
    (void)state;
    read_in(STORE(4), 0, STORE_MAX_VALUE);
    for (uint64_t hash = 1; hash <= CONFIG_SURE_STORE_CACHE_MIB; hash++) {
        assert_true(holds(STORE(4), 0, "k"));
        read_in(STORE(4), hash, STORE_MAX_VALUE);
    }
    assert_false(holds(STORE(4), 1, "k"));
    assert_true(holds(STORE(4), CONFIG_SURE_STORE_CACHE_MIB, "k"));
}

static void a_key_that_changes_after_its_submission_is_refused(void **state)
{
    (void)state;
    struct {
        struct store_header header;
        char key[4];
    } bytes = {{.operation = STORE_PUT, .key_size = 3}, "old"};
    struct store_request request = {.call = (char *)&bytes, .call_size = sizeof bytes};
    struct call call;
    assert_int_equal(call_read_header(&request), 0);
    assert_int_equal(call_decode(&request, &call), 0);
    memcpy(bytes.key, "new", sizeof bytes.key);
    assert_int_equal(call_decode(&request, &call), -EINVAL);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_record_answers_only_its_own_store_and_key),
        cmocka_unit_test(a_read_that_overlaps_a_write_is_not_kept),
        cmocka_unit_test(only_the_last_write_is_kept),
        cmocka_unit_test(the_least_lately_read_make_room),
        cmocka_unit_test(a_key_that_changes_after_its_submission_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
