#include "fake_pool.h"

#include <stdlib.h>

#define ring_test(test) cmocka_unit_test_setup_teardown(test, make_ring, free_ring)
#define FRAME_HEADER sizeof(uint32_t)
#define HOSTILE_ROUNDS 200000

static struct sure_ring_indexes indexes;
static struct ring_writer writer;
static struct ring_reader reader;
static char *data; /* on the heap, so that ASan sees a step outside */

static void empty_ring_at(uint64_t position, uint32_t lap)
{
    indexes = (struct sure_ring_indexes){.written = position, .consumed = position};
    writer = (struct ring_writer){&indexes, data, position, position, lap, 0, false};
    reader = (struct ring_reader){&indexes, data, position, position};
}

static int make_ring(void **state)
{
    (void)state;
    data = calloc(1, SURE_RING_SIZE);
    empty_ring_at(0, RING_FIRST_LAP);
    return data ? 0 : -1;
}

static int free_ring(void **state)
{
    (void)state;
    free(data);
    return 0;
}

static char *put(size_t size, char filler)
{
    char *frame = ring_reserve(&writer, size);
    if (frame)
        memset(frame + FRAME_HEADER, filler, size - FRAME_HEADER);
    ring_publish(&writer);
    return frame;
}

static void get(size_t size, char filler)
{
    const char *frame = data;
    assert_int_equal(ring_peek(&reader, &frame), ring_frame_size(size));
    const char *bytes = frame + FRAME_HEADER;
    assert_true(bytes[0] == filler && !memcmp(bytes, bytes + 1, size - FRAME_HEADER - 1));
    ring_skip(&reader, ring_frame_size(size));
    ring_release(&reader);
}

static long peek(void)
{
    const char *frame;
    return ring_peek(&reader, &frame);
}

static void a_frame_shows_only_once_it_is_published(void **state)
{
    (void)state;
    assert_ptr_equal(ring_reserve(&writer, RING_ALIGN + 1), data);
    assert_int_equal(peek(), 0);
    ring_publish(&writer);
    assert_int_equal(peek(), 2 * RING_ALIGN);
    assert_int_equal(peek(), 2 * RING_ALIGN);
    ring_skip(&reader, 2 * RING_ALIGN);
    assert_int_equal(peek(), 0);
}

static void every_size_arrives_whole(void **state)
{
    (void)state;
    for (size_t size = FRAME_HEADER + 1; size <= SURE_MAX_RECORD; size++) {
        char *frame = ring_reserve(&writer, size);
        assert_non_null(frame);
        frame[FRAME_HEADER] = frame[size - 1] = (char)size;
        ring_publish(&writer);

        const char *seen = data;
        long seen_size = ring_peek(&reader, &seen);
        assert_in_range(seen_size, size, size + RING_ALIGN - 1);
        assert_true(seen[FRAME_HEADER] == (char)size && seen[size - 1] == (char)size);
        ring_skip(&reader, seen_size);
        ring_release(&reader);
    }
}

static void an_empty_ring_takes_the_largest_record_at_any_offset(void **state)
{
    (void)state;
    for (uint64_t offset = 0; offset < SURE_RING_SIZE; offset += RING_ALIGN) {
        empty_ring_at(offset, offset & RING_ALIGN ? RING_FIRST_LAP : SURE_RING_SIZE);
        assert_non_null(put(SURE_MAX_RECORD, 'a'));
        get(SURE_MAX_RECORD, 'a');
    }
}

static void a_frame_that_would_cross_the_end_starts_over(void **state)
{
    (void)state;
    empty_ring_at(SURE_RING_SIZE - 2 * RING_ALIGN, SURE_RING_SIZE);
    assert_ptr_equal(put(RING_ALIGN, 'a'), data + SURE_RING_SIZE - 2 * RING_ALIGN);
    assert_ptr_equal(put(2 * RING_ALIGN, 'b'), data);
    get(RING_ALIGN, 'a');
    get(2 * RING_ALIGN, 'b');
    assert_int_equal(peek(), 0);
}

static void a_quiet_ring_turns_early(void **state)
{
    (void)state;
    for (int i = 0; i < 10000; i++) {
        assert_in_range(put(150, (char)i) - data, 0, RING_FIRST_LAP - 150);
        get(150, (char)i);
    }
}

static void a_busy_ring_grows_its_lap_to_the_whole_ring(void **state)
{
    (void)state;
    for (int round = 0; round < 16; round++) {
        int count = 0;
        while (put(1000, (char)count))
            count++;
        for (int i = 0; i < count; i++)
            get(1000, (char)i);
    }
    assert_int_equal(writer.lap, SURE_RING_SIZE);
}

static void a_full_ring_refuses_until_frames_are_released(void **state)
{
    (void)state;
    empty_ring_at(0, SURE_RING_SIZE);
    for (size_t i = 0; i < SURE_RING_SIZE / RING_ALIGN; i++)
        assert_non_null(put(RING_ALIGN, (char)i));
    assert_false(indexes.wants_room);
    assert_null(put(RING_ALIGN, 'x'));
    assert_true(indexes.wants_room);

    ring_skip(&reader, peek());
    assert_null(put(RING_ALIGN, 'x'));
    ring_release(&reader);
    assert_null(put(2 * RING_ALIGN, 'x'));
    assert_non_null(put(RING_ALIGN, 0));
    assert_false(indexes.wants_room);
    for (size_t i = 1; i <= SURE_RING_SIZE / RING_ALIGN; i++)
        get(RING_ALIGN, (char)i);
}

static size_t random_size(uint64_t *random)
{
    uint64_t value = next_random(random);
    return 8 + (value >> 8) % (value % 32 ? 500 : SURE_MAX_RECORD - 8);
}

static void frames_keep_their_order_past_32_bits(void **state)
{
    (void)state;
    uint64_t pace = 1, written = 2, read = 2;
    size_t next_size = random_size(&written);
    unsigned put_count = 0, got_count = 0;
    empty_ring_at((1UL << 32) - 4 * SURE_RING_SIZE, RING_FIRST_LAP);
    while (got_count < 50000) {
        for (int n = 1 + next_random(&pace) % 200; n && put(next_size, (char)put_count); n--) {
            next_size = random_size(&written);
            put_count++;
        }
        assert_true(put_count > got_count);
        for (int n = next_random(&pace) % 200; n && got_count < put_count; n--)
            get(random_size(&read), (char)got_count++);
    }
}

static void nonsense_from_the_writer_is_refused(void **state)
{
    (void)state;
    const uint64_t last = SURE_RING_SIZE - RING_ALIGN;
    const struct {
        uint64_t position, written;
        uint32_t size, size_at_start;
    } cases[] = {
        {64, 256, 65, 64},                      /* unaligned */
        {64, 128, 128, 64},                     /* more than was published */
        {64, 128, UINT32_MAX - 63, 64},         /* huge */
        {last, last + 128, 128, 64},            /* across the end */
        {last, last + 128, 0, 0},               /* two turns */
        {64, 128, 0, 64},                       /* a turn past the index */
        {128, 64, 64, 64},                      /* the index goes back */
        {64, 64 + SURE_RING_SIZE + 64, 64, 64}, /* more than a ring holds */
    };
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        empty_ring_at(cases[i].position, SURE_RING_SIZE);
        memcpy(data, &cases[i].size_at_start, FRAME_HEADER);
        memcpy(data + cases[i].position, &cases[i].size, FRAME_HEADER);
        indexes.written = cases[i].written;
        assert_int_equal(peek(), -EPROTO);
    }
}

/* Mostly near enough to be believed. */
static uint64_t hostile_index(uint64_t position, uint64_t *random)
{
    uint64_t value = next_random(random);
    return value % 8 ? position - SURE_RING_SIZE + (value >> 8) % (3 * SURE_RING_SIZE) : value;
}

static void a_hostile_writer_never_leads_the_reader_outside(void **state)
{
    (void)state;
    uint64_t random = 3;
    unsigned accepted = 0;
    for (int round = 0; round < HOSTILE_ROUNDS; round++) {
        uint64_t value = next_random(&random);
        uint32_t sizes[] = {0, value >> 32, (value >> 32) % SURE_RING_SIZE,
                            (value >> 32) % SURE_RING_SIZE & ~(RING_ALIGN - 1)};
        memcpy(data, &sizes[value / 4 % 4], FRAME_HEADER);
        memcpy(data + reader.position % SURE_RING_SIZE, &sizes[value % 4], FRAME_HEADER);
        reader.written = reader.position;
        indexes.written = hostile_index(reader.position, &random);

        const char *frame = data;
        long size = ring_peek(&reader, &frame);
        if (size <= 0)
            continue;
        assert_in_range(frame - data, 0, SURE_RING_SIZE - size);
        ring_skip(&reader, size);
        accepted++;
    }
    assert_in_range(accepted, 1000, HOSTILE_ROUNDS - 1000);
}

static void a_hostile_reader_never_leads_the_writer_outside(void **state)
{
    (void)state;
    uint64_t random = 4;
    unsigned accepted = 0;
    for (int round = 0; round < HOSTILE_ROUNDS; round++) {
        indexes.consumed = hostile_index(writer.position, &random);
        indexes.written = next_random(&random);
        indexes.wants_room = next_random(&random);
        size_t size = random_size(&random);
        char *frame = ring_reserve(&writer, size);
        if (!frame)
            continue;
        assert_in_range(frame - data, 0, SURE_RING_SIZE - size);
        accepted++;
    }
    assert_in_range(accepted, 1000, HOSTILE_ROUNDS - 100);
}

static void neither_end_reads_its_own_index_back(void **state)
{
    (void)state;
    put(100, 'a');
    get(100, 'a');
    indexes.written = indexes.consumed = 0;
    assert_ptr_equal(put(100, 'b'), data + ring_frame_size(100));
    get(100, 'b');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        ring_test(a_frame_shows_only_once_it_is_published),
        ring_test(every_size_arrives_whole),
        ring_test(an_empty_ring_takes_the_largest_record_at_any_offset),
        ring_test(a_frame_that_would_cross_the_end_starts_over),
        ring_test(a_quiet_ring_turns_early),
        ring_test(a_busy_ring_grows_its_lap_to_the_whole_ring),
        ring_test(a_full_ring_refuses_until_frames_are_released),
        ring_test(frames_keep_their_order_past_32_bits),
        ring_test(nonsense_from_the_writer_is_refused),
        ring_test(a_hostile_writer_never_leads_the_reader_outside),
        ring_test(a_hostile_reader_never_leads_the_writer_outside),
        ring_test(neither_end_reads_its_own_index_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
