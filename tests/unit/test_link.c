#include "fake_pool.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <time.h>
#include <unistd.h>

#define link_test(test) cmocka_unit_test_setup_teardown(test, open_link, unmap_pool)

struct end {
    struct member member;
    struct sure_link link;
};

static struct end caller, callee;
static char text[SURE_MAX_COPIED];

static void join(struct end *from, struct end *to, uint32_t first_cell)
{
    from->member = member_at(first_cell);
    to->member = member_at(first_cell + 1);
    struct sure_control up = link_to(&to->member, first_cell + 2);
    link_open(&from->link, &from->member.port, &up, LINK_CALLER);
    up = link_to(&from->member, first_cell + 2);
    link_open(&to->link, &to->member.port, &up, LINK_CALLEE);
}

static int open_link(void **state)
{
    if (map_pool(state))
        return -1;
    for (size_t i = 0; i < sizeof text; i++)
        text[i] = (char)(i % 251);
    join(&caller, &callee, CALLER_SEAT);
    return 0;
}

static void flush(struct end *end)
{
    port_flush(&end->member.port);
}

static bool send_text(struct end *from, size_t size)
{
    return link_send(&from->link, &(struct sure_message){.body = text, .body_size = size});
}

static struct sure_message peek(struct end *end)
{
    struct sure_message message;
    assert_int_equal(link_peek(&end->link, &message), 1);
    return message;
}

static void consume(struct end *end)
{
    peek(end);
    link_consume(&end->link);
}

static void send_buffer(uint32_t steps, uint32_t body_size)
{
    struct pool_span buffer = claim_steps(&caller.member.port.pool, steps);
    assert_true(
        link_send(&caller.link, &(struct sure_message){.buffer = buffer, .body_size = body_size}));
    flush(&caller);
}

static void fill_ring(void)
{
    while (send_text(&caller, SURE_MAX_COPIED))
        continue;
    flush(&caller);
}

static void a_message_arrives_as_it_was_sent(void **state)
{
    (void)state;
    const uint32_t sizes[][2] = {{0, 0}, {1, 0}, {0, 1}, {7, 17}, {SURE_MAX_HEAD, SURE_MAX_COPIED}};
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        const struct sure_trace trace = {.span = 4, .state = "a=1"};
        struct sure_message got, sent = {.call = UINT64_MAX,
                                         .sent = 2,
                                         .deadline = 3,
                                         .head = text + 1,
                                         .body = text,
                                         .trace = &trace,
                                         .head_size = sizes[i][0],
                                         .body_size = sizes[i][1],
                                         .status = -ELOOP,
                                         .hops = 5,
                                         .trace_size = i % 2 * TRACE_MAX_SIZE};
        assert_true(link_has_room(&caller.link, &sent));
        assert_true(link_send(&caller.link, &sent));
        assert_int_equal(link_peek(&callee.link, &got), 0);
        flush(&caller);
        assert_int_equal(link_peek(&caller.link, &got), 0);

        got = peek(&callee);
        assert_true(got.call == UINT64_MAX && got.sent == 2 && got.deadline == 3);
        assert_true(got.status == -ELOOP && got.hops == 5 && !got.buffer.count);
        assert_true(got.head_size == sent.head_size && got.body_size == sent.body_size);
        assert_int_equal(got.trace_size, sent.trace_size);
        assert_memory_equal(got.trace, &trace, sent.trace_size);
        assert_memory_equal(got.head, sent.head, sent.head_size);
        assert_memory_equal(got.body, sent.body, sent.body_size);
        link_consume(&callee.link);
        flush(&callee);
    }
}

static void a_buffer_changes_owner_less_its_spare_steps(void **state)
{
    (void)state;
    send_buffer(5, SURE_STEP + 1);
    assert_int_equal(steps_owned_by(0), SURE_STEPS - 2);
    struct sure_message got = peek(&callee);
    assert_true(got.buffer.first == 0 && got.buffer.count == 2 && got.body_size == SURE_STEP + 1);
    assert_true(link_take(&callee.link, &got));
    assert_int_equal(steps_owned_by(callee.member.port.pool.self), 2);
}

static void buffers_that_nobody_will_use_are_freed(void **state)
{
    (void)state;
    send_buffer(2, 0);
    assert_pool_is_free();
    consume(&callee);

    send_buffer(2, 2 * SURE_STEP);
    struct sure_message got = peek(&callee);
    link_discard(&callee.link, &got);
    assert_pool_is_free();
    assert_int_equal(link_peek(&callee.link, &got), 0);

    send_buffer(1, 1);
    link_close(&caller.link);
    assert_pool_is_free();
}

static void a_dead_senders_buffer_is_left_to_its_next_owner(void **state)
{
    (void)state;
    struct sure_pool *pool = &callee.member.port.pool;
    send_buffer(1, 1);
    pool_sweep_owner(pool, caller.member.port.pool.self);
    claim_steps(pool, 1);

    struct sure_message got = peek(&callee);
    assert_false(link_take(&callee.link, &got));
    link_discard(&callee.link, &got);
    assert_int_equal(steps_owned_by(pool->self), 1);
}

static void a_closed_link_leaves_its_cell_alone(void **state)
{
    (void)state;
    send_text(&caller, 1);
    link_close(&caller.link);
    caller.link.out.indexes->written = 0;
    flush(&caller);
    assert_int_equal(caller.link.out.indexes->written, 0);
}

static sigjmp_buf death;

static void die(int signal)
{
    siglongjmp(death, signal);
}

/* It dies at its first store to the page of these indexes. */
static void die_in_flush(struct end *end, struct sure_ring_indexes *indexes)
{
    char *page = (char *)indexes - (uintptr_t)indexes % SURE_PAGE;
    struct sigaction before;
    assert_int_equal(sigaction(SIGSEGV, &(struct sigaction){.sa_handler = die}, &before), 0);
    assert_int_equal(mprotect(page, SURE_PAGE, PROT_READ), 0);
    bool has_died = sigsetjmp(death, true);
    if (!has_died)
        flush(end);
    assert_int_equal(sigaction(SIGSEGV, &before, NULL), 0);
    assert_true(has_died);
}

/* Its caller sends again what looks unread, so whatever that led to would happen twice. */
static void pass_on_and_die(bool has_written_before)
{
    struct end next = {.member = member_at(OTHER_CELL)};
    struct sure_link onward;
    struct sure_control up = link_to(&next.member, OTHER_CELL + 1);
    link_open(&onward, &callee.member.port, &up, LINK_CALLER);
    up = link_to(&callee.member, OTHER_CELL + 1);
    link_open(&next.link, &next.member.port, &up, LINK_CALLEE);
    send_text(&caller, 1);
    flush(&caller);

    if (has_written_before)
        assert_true(link_send(&onward, &(struct sure_message){0}));
    struct sure_message request = peek(&callee);
    link_consume(&callee.link);
    assert_true(link_send(&onward, &request));
    die_in_flush(&callee, callee.link.in.indexes);

    assert_int_equal(ring_consumed(&caller.link.out), 0);
    assert_int_equal(link_peek(&next.link, &request), 0);
}

static void a_request_that_looks_unread_has_not_been_passed_on(void **state)
{
    (void)state;
    pass_on_and_die(false);
}

static void nor_has_it_on_a_link_that_was_used_before_it_came(void **state)
{
    (void)state;
    pass_on_and_die(true);
}

static void nothing_overtakes_a_message_that_waits_for_room(void **state)
{
    (void)state;
    while (send_text(&caller, SURE_MAX_COPIED))
        continue;
    struct sure_pool *pool = &caller.member.port.pool;
    struct sure_message small = {.buffer = claim_steps(pool, 2), .body_size = 1};
    assert_false(link_send(&caller.link, &small));
    assert_int_equal(steps_owned_by(pool->self), 2);
    assert_int_equal(pool_count_offers(pool, POOL_ANY_LINK), 0);
    flush(&caller);
    assert_true(link_send(&caller.link, &small));
}

static void replies_pass_a_full_ring_of_requests(void **state)
{
    (void)state;
    fill_ring();
    assert_true(send_text(&callee, SURE_MAX_COPIED));
    flush(&callee);
    assert_int_equal(peek(&caller).body_size, SURE_MAX_COPIED);
}

static void a_record_with_impossible_sizes_is_refused(void **state)
{
    (void)state;
    const uint32_t roomy = 2 * SURE_MAX_COPIED, room = RING_ALIGN - sizeof(struct sure_record);
    const struct {
        struct sure_record record;
        int result;
    } cases[] = {
        {{RING_ALIGN, .head_size = 1, .body_size = room - 1}, 1},
        {{RING_ALIGN, .head_size = 1, .body_size = room}, -EPROTO},
        {{roomy, .head_size = SURE_MAX_HEAD + 1}, -EPROTO},
        {{roomy, .body_size = SURE_MAX_COPIED + 1}, -EPROTO},
        {{roomy, .head_size = UINT16_MAX, .body_size = 1}, -EPROTO},
        {{roomy, .trace_size = TRACE_MIN_SIZE - 1}, -EPROTO},
        {{roomy, .trace_size = TRACE_MAX_SIZE + 1}, -EPROTO},
        {{RING_ALIGN, .trace_size = TRACE_MIN_SIZE}, -EPROTO},
        {{roomy, .body_size = SURE_MAX_BODY, .buffer = 1}, 1},
        {{roomy, .body_size = SURE_MAX_BODY + 1, .buffer = 1}, -EPROTO},
        {{roomy, .body_size = 0, .buffer = 1}, -EPROTO},
        {{roomy, .body_size = SURE_STEP, .buffer = SURE_STEPS}, 1},
        {{roomy, .body_size = SURE_STEP + 1, .buffer = SURE_STEPS}, -EPROTO},
        {{roomy, .body_size = 1, .buffer = (1U << 31) + 1}, -EPROTO},
        {{roomy, .body_size = 2 * SURE_STEP, .buffer = UINT32_MAX}, -EPROTO},
        {{RING_ALIGN + 1, .head_size = 0}, -EPROTO},
    };
    caller.link.out.indexes->written = roomy;
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        struct sure_message message;
        memcpy(caller.link.out.data, &cases[i].record, sizeof cases[i].record);
        assert_int_equal(link_peek(&callee.link, &message), cases[i].result);
    }
}

static unsigned doorbells_after_a_batch(void)
{
    assert_true(send_text(&caller, 1) && send_text(&caller, 1));
    flush(&caller);
    return caller.member.doorbells_rung;
}

static void the_doorbell_rings_once_for_each_sleep(void **state)
{
    (void)state;
    struct sure_port *sleeper = &callee.member.port;
    assert_int_equal(doorbells_after_a_batch(), 0);
    port_arm(sleeper);
    flush(&caller);
    assert_int_equal(caller.member.doorbells_rung, 0);
    assert_int_equal(doorbells_after_a_batch(), 1);
    assert_int_equal(doorbells_after_a_batch(), 1);
    port_arm(sleeper);
    assert_int_equal(doorbells_after_a_batch(), 2);
    port_arm(sleeper);
    port_disarm(sleeper);
    assert_int_equal(doorbells_after_a_batch(), 2);

    sleeper->sleeps = UINT32_MAX - 1; /* the count wraps, and must not then read as awake */
    port_arm(sleeper);
    assert_int_equal(doorbells_after_a_batch(), 3);
}

static void a_reader_rings_only_for_a_writer_that_wants_room(void **state)
{
    (void)state;
    port_arm(&caller.member.port);
    doorbells_after_a_batch();
    consume(&callee);
    flush(&callee);
    assert_int_equal(callee.member.doorbells_rung, 0);

    fill_ring();
    consume(&callee);
    flush(&callee);
    assert_int_equal(callee.member.doorbells_rung, 1);
}

/* Arming and flushing at the same instant, over and over: this is what needs the two fences. */

#define DUEL_OVER UINT64_MAX

static SURE_APART _Atomic uint64_t round_begun;
static SURE_APART _Atomic uint64_t round_flushed;

static uint64_t await_change(_Atomic uint64_t *round, uint64_t from)
{
    for (unsigned spins = 0; *round == from; spins++)
        if (spins > 20000)
            sched_yield();
    return *round;
}

static void dawdle(uint64_t *random)
{
    for (volatile unsigned left = next_random(random) % 256; left;)
        left--;
}

static void *flush_each_round(void *argument)
{
    uint64_t round = 0, random = 1;
    while (send_text(argument, 0) && (round = await_change(&round_begun, round)) != DUEL_OVER) {
        dawdle(&random);
        flush(argument);
        round_flushed = round;
    }
    round_flushed = DUEL_OVER;
    return NULL;
}

static void the_sleeper_sees_the_work_or_the_waker_sees_the_sleeper(void **state)
{
    (void)state;
    pthread_t waker;
    caller.link.out.lap = SURE_RING_SIZE; /* so that the waker always finds room */
    assert_int_equal(pthread_create(&waker, NULL, flush_each_round, &caller), 0);
    uint64_t round = 0, random = 2, missed = 0;
    for (time_t end = time(NULL) + 2; time(NULL) < end; round++) {
        struct sure_message message;
        unsigned rung = caller.member.doorbells_rung;
        link_peek(&callee.link, &message); /* caches the index, so the next look comes sooner */
        round_begun = round + 1;
        dawdle(&random);
        port_arm(&callee.member.port);
        bool found = link_peek(&callee.link, &message);
        await_change(&round_flushed, round);
        missed += !found && caller.member.doorbells_rung == rung;
        port_disarm(&callee.member.port);
        consume(&callee);
        flush(&callee);
    }
    round_begun = DUEL_OVER;
    pthread_join(waker, NULL);
    assert_int_equal(missed, 0);
}

/*
 * The stress run. Threads work in pairs and only the last request of a burst is answered, so no
 * later doorbell can make up for one that was lost: both would sleep for good.
 */

#define STRESS_SECONDS 2
#define LOST_AFTER_SECONDS 10
#define MAX_PAIRS 256

enum { MORE_FOLLOWS, END_OF_BURST, END_OF_RUN };

static struct worker {
    struct end end;
    struct worker *peer;
    sem_t doorbell;
    pthread_t thread;
    uint64_t sent, received, sleeps;
    bool is_armed, lost_doorbell, got_nonsense;
} workers[2 * MAX_PAIRS];

static atomic_bool time_is_up;

static void post_doorbell(struct sure_link *link)
{
    sem_post(&((struct worker *)link->port)->peer->doorbell);
}

/* Follows a look that found nothing. False if the doorbell never came. */
static bool idle(struct worker *worker)
{
    flush(&worker->end);
    worker->is_armed = !worker->is_armed;
    if (worker->is_armed) {
        while (sem_trywait(&worker->doorbell) == 0)
            continue;
        port_arm(&worker->end.member.port);
        return true;
    }
    worker->sleeps++;
    /* Staying on the core for a moment makes the two sides run at once, as a race needs. */
    bool rung = false;
    for (int spins = 0; spins < 300 && !rung; spins++)
        rung = sem_trywait(&worker->doorbell) == 0;
    if (!rung) {
        struct timespec limit;
        clock_gettime(CLOCK_MONOTONIC, &limit);
        limit.tv_sec += LOST_AFTER_SECONDS;
        rung = TEMP_FAILURE_RETRY(sem_clockwait(&worker->doorbell, CLOCK_MONOTONIC, &limit)) == 0;
    }
    port_disarm(&worker->end.member.port);
    worker->lost_doorbell |= !rung;
    return rung;
}

static void stop_idling(struct worker *worker)
{
    port_disarm(&worker->end.member.port);
    worker->is_armed = false;
}

static bool send_waiting(struct worker *worker, int status, size_t size)
{
    struct sure_message message = {
        .call = worker->sent++, .status = status, .body = text, .body_size = size};
    while (!link_send(&worker->end.link, &message))
        if (!idle(worker))
            return false;
    stop_idling(worker);
    flush(&worker->end);
    return true;
}

static int receive_waiting(struct worker *worker)
{
    struct sure_message message;
    int found;
    while (!(found = link_peek(&worker->end.link, &message)))
        if (!idle(worker))
            return END_OF_RUN;
    stop_idling(worker);
    if (found < 0 || message.call != worker->received++ ||
        memcmp(message.body, text, message.body_size) != 0) {
        worker->got_nonsense = true;
        return END_OF_RUN;
    }
    link_consume(&worker->end.link);
    flush(&worker->end);
    return message.status;
}

static void *call_in_bursts(void *argument)
{
    struct worker *worker = argument;
    uint64_t random = worker->end.member.seat;
    bool going = true;
    do {
        /* Now and then, more than the ring holds. */
        for (int more = next_random(&random) % 256 ? 0 : 12; going && more; more--)
            going = send_waiting(worker, MORE_FOLLOWS, next_random(&random) % SURE_MAX_COPIED);
        going = going && send_waiting(worker, END_OF_BURST, next_random(&random) % 16) &&
                receive_waiting(worker) == END_OF_BURST;
    } while (going && !time_is_up);
    if (going)
        send_waiting(worker, END_OF_RUN, 0);
    return NULL;
}

static void *answer_bursts(void *argument)
{
    for (int status; (status = receive_waiting(argument)) != END_OF_RUN;)
        if (status == END_OF_BURST && !send_waiting(argument, END_OF_BURST, 0))
            break;
    return NULL;
}

static void no_doorbell_is_lost_with_more_threads_than_cores(void **state)
{
    (void)state;
    size_t count = 2 * sure_min(sysconf(_SC_NPROCESSORS_ONLN), MAX_PAIRS);
    for (size_t i = 0; i < count; i += 2)
        join(&workers[i].end, &workers[i + 1].end, OTHER_CELL + 3 * i / 2);
    for (size_t i = 0; i < count; i++) {
        workers[i].peer = &workers[i ^ 1];
        workers[i].end.member.port.ring_doorbell = post_doorbell;
        assert_int_equal(sem_init(&workers[i].doorbell, 0, 0), 0);
    }
    for (size_t i = 0; i < count; i++)
        assert_int_equal(pthread_create(&workers[i].thread, NULL,
                                        i % 2 ? answer_bursts : call_in_bursts, &workers[i]),
                         0);
    sleep(STRESS_SECONDS);
    time_is_up = true;
    for (size_t i = 0; i < count; i++)
        pthread_join(workers[i].thread, NULL);

    uint64_t sleeps = 0;
    for (struct worker *worker = workers; worker < workers + count; worker++) {
        assert_false(worker->got_nonsense);
        assert_false(worker->lost_doorbell);
        assert_int_equal(worker->received, worker->peer->sent);
        sleeps += worker->sleeps;
    }
    assert_true(sleeps > 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        link_test(a_message_arrives_as_it_was_sent),
        link_test(a_buffer_changes_owner_less_its_spare_steps),
        link_test(buffers_that_nobody_will_use_are_freed),
        link_test(a_dead_senders_buffer_is_left_to_its_next_owner),
        link_test(a_closed_link_leaves_its_cell_alone),
        link_test(a_request_that_looks_unread_has_not_been_passed_on),
        link_test(nor_has_it_on_a_link_that_was_used_before_it_came),
        link_test(nothing_overtakes_a_message_that_waits_for_room),
        link_test(replies_pass_a_full_ring_of_requests),
        link_test(a_record_with_impossible_sizes_is_refused),
        link_test(the_doorbell_rings_once_for_each_sleep),
        link_test(a_reader_rings_only_for_a_writer_that_wants_room),
        link_test(the_sleeper_sees_the_work_or_the_waker_sees_the_sleeper),
        link_test(no_doorbell_is_lost_with_more_threads_than_cores),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
