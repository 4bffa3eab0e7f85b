/* The test plays both the agent and the callee. */
#include "fake_pool.h"

#include <stdlib.h>

#include "core/caller.h"

#define caller_test(test) cmocka_unit_test_setup_teardown(test, make_caller, free_caller)
#define CAPACITY 8
#define TARGET 7
#define DEADLINE 1000

static struct member self, peer;
static struct sure_caller caller;
static struct sure_target target;
static struct sure_link callee;

static struct agent {
    bool is_deaf;
    unsigned heard[SURE_CONTROL_LOG + 1];
    struct sure_control last;
    unsigned links_disposed;
} agent;

/* On the heap, so that ASan sees any use after `dispose`. */
static struct sure_outbound *outbounds[OTHER_CELL + 1];

static bool tell_agent(struct sure_caller *from, enum sure_control_kind kind,
                       const struct sure_control *control)
{
    (void)from;
    if (agent.is_deaf)
        return false;
    agent.heard[kind]++;
    agent.last = *control;
    return true;
}

static void dispose(struct sure_outbound *outbound)
{
    outbounds[outbound->link.cell] = NULL;
    free(outbound);
    agent.links_disposed++;
}

static void link_up(struct sure_target *to, struct sure_link *far_end, uint32_t cell)
{
    struct sure_control up = link_to(&peer, cell);
    outbounds[cell] = malloc(sizeof *outbounds[cell]);
    caller_link_up(&caller, outbounds[cell], to, &up);
    up = link_to(&self, cell);
    link_open(far_end, &peer.port, &up, LINK_CALLEE);
}

static void callee_dies(void)
{
    pool_sweep_owner(&self.port.pool, peer.port.pool.self);
    caller_hear(&caller, &target, SURE_CONTROL_LINK_DOWN,
                &(struct sure_control){.cell = LINK_CELL});
}

static int make_caller(void **state)
{
    if (map_pool(state))
        return -1;
    self = member_at(CALLER_SEAT);
    peer = member_at(CALLEE_SEAT);
    agent = (struct agent){0};
    caller = (struct sure_caller){
        .port = &self.port,
        .calls = malloc(CAPACITY * sizeof *caller.calls),
        .capacity = CAPACITY,
        .tell_agent = tell_agent,
        .dispose = dispose,
    };
    caller_init(&caller);
    target = (struct sure_target){.number = TARGET};
    link_up(&target, &callee, LINK_CELL);
    return 0;
}

static int free_caller(void **state)
{
    for (uint32_t cell = LINK_CELL; cell <= OTHER_CELL; cell++) {
        free(outbounds[cell]);
        outbounds[cell] = NULL;
    }
    free(caller.calls);
    return unmap_pool(state);
}

static int try_call(struct sure_target *to, uint64_t now)
{
    struct sure_call *call;
    struct sure_message request = {.sent = now, .deadline = DEADLINE};
    int result = caller_send(&caller, to, &request, 0, &call);
    port_flush(&self.port);
    return result;
}

/* With `steps`, the body is one byte short of a buffer that long. */
static struct sure_call *start_call(uint64_t cookie, uint64_t deadline, uint32_t steps)
{
    struct sure_message request = {.deadline = deadline};
    if (steps) {
        request.buffer = claim_steps(&self.port.pool, steps + 1);
        request.body_size = steps * SURE_STEP - 1;
    }
    struct sure_call *call = NULL;
    assert_int_equal(caller_send(&caller, &target, &request, cookie, &call), 0);
    port_flush(&self.port);
    return call;
}

/* Returns the name of the call. */
static uint64_t see_request(void)
{
    struct sure_message request;
    assert_int_equal(link_peek(&callee, &request), 1);
    link_discard(&callee, &request);
    port_flush(&peer.port);
    return request.call;
}

static void reply_on(struct sure_link *link, uint64_t call, int status, uint32_t steps)
{
    struct sure_message reply = {.call = call, .status = status, .body_size = steps * SURE_STEP};
    if (steps)
        reply.buffer = claim_steps(&peer.port.pool, steps);
    assert_true(link_send(link, &reply));
    port_flush(&peer.port);
}

static struct sure_message expect_outcome(uint64_t now, uint64_t cookie, int status)
{
    struct sure_outcome outcome;
    assert_true(caller_next(&caller, now, &outcome));
    assert_int_equal(outcome.cookie, cookie);
    assert_int_equal(outcome.reply.status, status);
    return outcome.reply;
}

static void expect_nothing(uint64_t now)
{
    struct sure_outcome outcome;
    assert_false(caller_next(&caller, now, &outcome));
}

/* For calls that end together, in no set order. Their cookies count from 0. */
static void collect(struct sure_message *replies, size_t count)
{
    memset(replies, 0, count * sizeof *replies);
    for (size_t i = 0; i < count; i++) {
        struct sure_outcome outcome;
        assert_true(caller_next(&caller, 0, &outcome));
        assert_in_range(outcome.cookie, 0, count - 1);
        assert_int_equal(replies[outcome.cookie].status, 0);
        replies[outcome.cookie] = outcome.reply;
    }
    expect_nothing(0);
}

static void expect_all_slots_free(void)
{
    for (int i = 0; i < CAPACITY; i++)
        assert_int_equal(try_call(&target, 0), 0);
    assert_int_equal(try_call(&target, 0), -EBUSY);
}

static void replies_find_their_calls_in_any_order(void **state)
{
    (void)state;
    assert_false(caller_is_busy(&caller));
    start_call(1, DEADLINE, 0);
    start_call(2, DEADLINE, 1);
    uint64_t first = see_request(), second = see_request();
    expect_nothing(0);
    assert_true(caller_is_busy(&caller));

    reply_on(&callee, second, 599, 2);
    reply_on(&callee, first, -ELOOP, 0);
    assert_int_equal(expect_outcome(0, 2, 599).buffer.count, 2);
    assert_int_equal(steps_owned_by(self.port.pool.self), 2);
    expect_outcome(0, 1, -ELOOP);
    expect_nothing(DEADLINE);
    assert_false(caller_is_busy(&caller));
    expect_all_slots_free();
}

static void a_full_ring_costs_no_slot(void **state)
{
    (void)state;
    static const char body[SURE_MAX_COPIED];
    struct sure_message request = {.body = body, .body_size = sizeof body, .deadline = DEADLINE};
    struct sure_call *call;
    int result, sent = 0;
    while (!(result = caller_send(&caller, &target, &request, 0, &call)))
        sent++;
    assert_int_equal(result, -EAGAIN);
    port_flush(&self.port);
    while (sent--) {
        reply_on(&callee, see_request(), 200, 0);
        expect_outcome(0, 0, 200);
    }
    expect_all_slots_free();
}

static void each_call_times_out_at_its_own_deadline(void **state)
{
    (void)state;
    start_call(1, 20, 0);
    start_call(2, 10, 1);
    start_call(3, 30, 0);
    assert_int_equal(caller.next_deadline, 10);
    expect_nothing(9);
    /* The callee may still take the buffer, so it does not come back. */
    assert_int_equal(expect_outcome(10, 2, -ETIMEDOUT).buffer.count, 0);
    expect_nothing(19);
    assert_int_equal(caller.next_deadline, 20);
    expect_outcome(20, 1, -ETIMEDOUT);
    expect_outcome(31, 3, -ETIMEDOUT);
    assert_int_equal(caller.next_deadline, SURE_NEVER);
    expect_all_slots_free();
}

static void a_late_reply_is_freed_and_misses_the_slots_next_call(void **state)
{
    (void)state;
    struct sure_call *slot = start_call(1, 10, 0);
    uint64_t late = see_request();
    expect_outcome(10, 1, -ETIMEDOUT);
    assert_ptr_equal(start_call(2, DEADLINE, 0), slot);

    reply_on(&callee, late, 200, 3);
    expect_nothing(10);
    assert_pool_is_free();
    reply_on(&callee, see_request(), 201, 0);
    expect_outcome(10, 2, 201);
}

static void only_unseen_requests_go_again_after_a_death(void **state)
{
    (void)state;
    enum { ANSWERED, ANSWERED_IN_A_BUFFER, SEEN, UNSEEN, UNSEEN_IN_A_BUFFER, COUNT };
    for (int cookie = 0; cookie < COUNT; cookie++)
        start_call(cookie, DEADLINE, cookie == UNSEEN_IN_A_BUFFER ? 2 : 0);
    start_call(COUNT, 1, 1);
    expect_outcome(1, COUNT, -ETIMEDOUT);
    reply_on(&callee, see_request(), 200, 0);
    reply_on(&callee, see_request(), 200, 1);
    see_request();
    callee_dies();

    struct sure_message replies[COUNT];
    collect(replies, COUNT);
    assert_int_equal(replies[ANSWERED].status, 200);
    assert_int_equal(replies[ANSWERED_IN_A_BUFFER].status, -ECONNRESET);
    assert_int_equal(replies[ANSWERED_IN_A_BUFFER].buffer.count, 0);
    assert_int_equal(replies[SEEN].status, -ECONNRESET);
    assert_int_equal(replies[UNSEEN].status, -ERESTART);
    assert_int_equal(replies[UNSEEN_IN_A_BUFFER].status, -ERESTART);
    assert_int_equal(replies[UNSEEN_IN_A_BUFFER].body_size, 2 * SURE_STEP - 1);

    assert_int_equal(steps_owned_by(self.port.pool.self), 2);
    pool_release(&self.port.pool, replies[UNSEEN_IN_A_BUFFER].buffer);
    assert_pool_is_free();
    assert_true(agent.heard[SURE_CONTROL_CLOSED] == 1 && agent.last.cell == LINK_CELL);
    assert_int_equal(agent.links_disposed, 1);
    assert_false(caller_is_busy(&caller));
}

static void a_request_whose_buffer_died_with_the_callee_fails(void **state)
{
    (void)state;
    start_call(1, DEADLINE, 2);
    struct sure_message request;
    assert_true(link_peek(&callee, &request) == 1 && link_take(&callee, &request));
    callee_dies();
    assert_int_equal(expect_outcome(0, 1, -ECONNRESET).buffer.count, 0);
    assert_pool_is_free();
}

static void a_request_never_goes_again_with_a_later_ones_body(void **state)
{
    (void)state;
    enum { LOST, LATER, COUNT };
    struct pool_span buffer = start_call(LOST, DEADLINE, 1)->buffer;
    struct sure_message request, replies[COUNT];
    assert_true(link_peek(&callee, &request) == 1 && link_take(&callee, &request));
    /* The agent has swept, but its word has yet to reach the caller. */
    pool_sweep_owner(&self.port.pool, peer.port.pool.self);
    assert_int_equal(start_call(LATER, DEADLINE, 1)->buffer.first, buffer.first);
    callee_dies();

    collect(replies, COUNT);
    assert_int_equal(replies[LOST].status, -ECONNRESET);
    assert_int_equal(replies[LATER].status, -ERESTART);
}

static void a_death_spares_the_calls_on_the_next_link(void **state)
{
    (void)state;
    start_call(1, DEADLINE, 0);
    callee_dies();
    link_up(&target, &callee, OTHER_CELL);
    start_call(2, DEADLINE, 1);
    expect_outcome(0, 1, -ERESTART);
    expect_nothing(0);
    assert_int_equal(steps_owned_by(self.port.pool.self), 1);
    reply_on(&callee, see_request(), 200, 0);
    expect_outcome(0, 2, 200);
}

static void a_link_is_kept_until_the_agent_has_heard_of_its_end(void **state)
{
    (void)state;
    agent.is_deaf = true;
    callee_dies();
    callee_dies();
    expect_nothing(0);
    assert_true(agent.links_disposed == 0 && caller_is_busy(&caller));
    agent.is_deaf = false;
    expect_nothing(0);
    assert_true(agent.links_disposed == 1 && !caller_is_busy(&caller));
}

static void the_first_call_asks_for_a_link_once(void **state)
{
    (void)state;
    struct sure_target other = {.number = TARGET + 1};
    struct sure_link far_end;
    agent.is_deaf = true;
    assert_int_equal(try_call(&other, 0), -EAGAIN);
    agent.is_deaf = false;
    assert_int_equal(try_call(&other, 0), -EAGAIN);
    assert_int_equal(try_call(&other, 0), -EAGAIN);
    assert_true(agent.heard[SURE_CONTROL_CONNECT] == 1 && agent.last.target == TARGET + 1);
    link_up(&other, &far_end, OTHER_CELL);
    assert_int_equal(try_call(&other, 0), 0);

    caller_hear(&caller, &other, SURE_CONTROL_LINK_DOWN,
                &(struct sure_control){.cell = OTHER_CELL});
    assert_int_equal(try_call(&other, 0), -EAGAIN);
    assert_true(agent.heard[SURE_CONTROL_CONNECT] == 2 && agent.last.target == TARGET + 1);
}

static void a_refusal_holds_for_a_while_and_is_never_missed(void **state)
{
    (void)state;
    struct sure_target other = {.number = TARGET + 1};
    struct sure_control refusal = {.error = -EACCES, .until = 100};
    assert_int_equal(try_call(&other, 0), -EAGAIN);
    caller_hear(&caller, &other, SURE_CONTROL_REFUSED, &refusal);
    assert_int_equal(try_call(&other, 1), -EACCES);
    assert_int_equal(try_call(&other, 99), -EACCES);
    assert_int_equal(agent.heard[SURE_CONTROL_CONNECT], 1);
    assert_int_equal(try_call(&other, 100), -EAGAIN);
    assert_int_equal(try_call(&other, 100), -EAGAIN);
    assert_int_equal(agent.heard[SURE_CONTROL_CONNECT], 2);

    caller_hear(&caller, &other, SURE_CONTROL_REFUSED, &refusal);
    assert_int_equal(try_call(&other, 500), -EACCES);
    assert_int_equal(try_call(&other, 500), -EAGAIN);
}

static void expect_the_callee_to_be_cut_off(void)
{
    agent.is_deaf = true;
    expect_nothing(0);
    agent.is_deaf = false;
    expect_nothing(0);
    expect_nothing(0);
    assert_true(agent.heard[SURE_CONTROL_BROKEN] == 1 && agent.last.cell == LINK_CELL);
    assert_int_equal(try_call(&target, 0), -EAGAIN);

    /* Its index says that it saw nothing, but it cannot be believed. */
    callee_dies();
    expect_outcome(0, 1, -ECONNRESET);
    assert_pool_is_free();
    assert_false(caller_is_busy(&caller));
}

static void a_corrupt_ring_of_replies_is_reported(void **state)
{
    (void)state;
    start_call(1, DEADLINE, 1);
    callee.out.indexes->written = UINT64_MAX;
    expect_the_callee_to_be_cut_off();
}

static void a_status_that_no_callee_may_give_is_reported(void **state)
{
    const int statuses[] = {0, 199, 600, -ERESTART, -EIO}; /* no error comes with a buffer */
    for (size_t i = 0; i < sizeof statuses / sizeof statuses[0]; i++) {
        assert_true(!free_caller(state) && !make_caller(state));
        reply_on(&callee, start_call(1, DEADLINE, 0)->id, statuses[i], 1);
        expect_the_callee_to_be_cut_off();
    }
}

static void a_callee_can_end_only_its_own_open_calls(void **state)
{
    (void)state;
    struct sure_target other = {.number = TARGET + 1};
    struct sure_link forger;
    link_up(&other, &forger, OTHER_CELL);
    start_call(1, 1, 0);
    uint64_t victim = start_call(2, DEADLINE, 0)->id;
    for (int i = 0; i < 4; i++)
        assert_int_equal(try_call(&other, 0), 0);
    expect_outcome(1, 1, -ETIMEDOUT);

    const uint64_t names[] = {victim, 0, CAPACITY, UINT64_MAX};
    for (size_t i = 0; i < sizeof names / sizeof names[0]; i++)
        reply_on(&forger, names[i], 200, 1);
    expect_nothing(0);
    assert_pool_is_free();

    reply_on(&callee, victim, 201, 0);
    reply_on(&callee, victim, 202, 0);
    expect_outcome(0, 2, 201);
    expect_nothing(0);
}

static void a_flood_of_replies_is_read_no_further_than_the_requests(void **state)
{
    (void)state;
    start_call(1, DEADLINE, 0);
    for (int i = 0; i < 10; i++)
        reply_on(&callee, UINT64_MAX, 200, 0);
    expect_nothing(0);
    port_flush(&self.port);
    assert_int_equal(callee.out.indexes->consumed, RING_ALIGN);
    expect_outcome(DEADLINE, 1, -ETIMEDOUT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        caller_test(replies_find_their_calls_in_any_order),
        caller_test(a_full_ring_costs_no_slot),
        caller_test(each_call_times_out_at_its_own_deadline),
        caller_test(a_late_reply_is_freed_and_misses_the_slots_next_call),
        caller_test(only_unseen_requests_go_again_after_a_death),
        caller_test(a_request_whose_buffer_died_with_the_callee_fails),
        caller_test(a_request_never_goes_again_with_a_later_ones_body),
        caller_test(a_death_spares_the_calls_on_the_next_link),
        caller_test(a_link_is_kept_until_the_agent_has_heard_of_its_end),
        caller_test(the_first_call_asks_for_a_link_once),
        caller_test(a_refusal_holds_for_a_while_and_is_never_missed),
        caller_test(a_corrupt_ring_of_replies_is_reported),
        caller_test(a_status_that_no_callee_may_give_is_reported),
        caller_test(a_callee_can_end_only_its_own_open_calls),
        caller_test(a_flood_of_replies_is_read_no_further_than_the_requests),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
