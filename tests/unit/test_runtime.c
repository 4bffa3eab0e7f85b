/* How a runtime shares itself out. The test plays its function, its platform, its agent and
 * callers. */
#include "fake_pool.h"

#include "runtime/platform.h"

#include <stdlib.h>

#define runtime_test(test) cmocka_unit_test_teardown(test, end_links)

#define CONCURRENCY 4
#define TICKS_PER_MS 1000000000 /* so that its clock crawls, and no deadline comes */
#define MAX_LINKS 4
#define MAX_TAKEN 256

static struct member agent, guest, callers;
static struct sure_link line, *links;
static uint32_t link_count, next_cell = OTHER_CELL + 1;

/* The requests that the function has been given, in order. A link's requests hold its number. */
static struct taken {
    uint32_t request, link;
    bool is_open;
} taken[MAX_TAKEN];
static size_t taken_count;

void platform_reach(size_t offset, size_t size)
{
    (void)offset, (void)size;
}

uint64_t platform_show(struct pool_span buffer, size_t size)
{
    (void)size;
    return (uint64_t)pool_base + pool_offset(buffer);
}

uint64_t platform_show_console(size_t offset)
{
    return (uint64_t)pool_base + offset;
}

void platform_hide(struct pool_span buffer)
{
    (void)buffer;
}

bool platform_is_function_memory(uint64_t address, size_t size)
{
    return address && size;
}

void platform_ring(uint32_t seat)
{
    (void)seat;
}

void platform_set_timer(uint64_t delay)
{
    (void)delay;
}

void platform_sleep(void)
{
    fail_msg("it was told to return at once");
}

void platform_halt(void)
{
    fail_msg("%s", guest.port.seat->last_words);
    abort();
}

static void tell(enum sure_control_kind kind, const void *body, size_t size)
{
    assert_true(link_tell(&line, kind, body, size, 0));
    port_flush(&agent.port);
}

static int start_runtime(void **state)
{
    static struct sure_info info;
    if (map_pool(state) || !(links = calloc(MAX_LINKS, sizeof *links)))
        return -1;
    agent = member_at(SURE_AGENT_SEAT);
    guest = member_at(CALLEE_SEAT);
    callers = member_at(CALLER_SEAT);
    struct sure_control up = link_to(&guest, guest.seat);
    link_open(&line, &agent.port, &up, LINK_CALLER);
    struct sure_start start = {.id = guest.port.pool.self,
                               .concurrency = CONCURRENCY,
                               .target_count = 1,
                               .targets = {{SURE_MAX_TIMEOUT, SURE_MAX_BODY}}};
    tell(SURE_CONTROL_START, &start, offsetof(struct sure_start, targets[1]));
    tell(SURE_CONTROL_GO, NULL, 0);
    runtime_start(pool_base, guest.seat, TICKS_PER_MS, &info);
    return 0;
}

static uint32_t add_link(bool for_follow_ups)
{
    struct sure_control up = link_to(&guest, next_cell++);
    link_open(&links[link_count], &callers.port, &up, LINK_CALLER);
    up = link_to(&callers, up.cell);
    up.target = SURE_INBOUND;
    up.parent = for_follow_ups ? LINK_CELL : 0;
    tell(SURE_CONTROL_LINK_UP, &up, sizeof up);
    return link_count++;
}

static void send_requests(uint32_t link, size_t count)
{
    struct sure_message request = {
        .deadline = SURE_MAX_TIMEOUT, .head = (char *)&link, .head_size = sizeof link};
    for (request.call = 1; request.call <= count; request.call++)
        assert_true(link_send(&links[link], &request));
    port_flush(&callers.port);
}

/* Crosses the gate, and returns how many requests that brought. */
static size_t take(uint32_t room)
{
    static alignas(struct sure_event) char events[2 * SURE_MAX_EVENT];
    struct sure_batch batch = {.events = (uint64_t)events, .event_room = room};
    runtime_gate((uint64_t)&batch);
    size_t before = taken_count;
    for (size_t at = 0; at < batch.event_size;) {
        const struct sure_event *event = (struct sure_event *)(events + at);
        assert_true(taken_count < MAX_TAKEN);
        taken[taken_count++] = (struct taken){event->request, *(uint32_t *)(event + 1), true};
        at += event->size;
    }
    return taken_count - before;
}

static size_t take_all(void)
{
    return take(2 * SURE_MAX_EVENT);
}

static void answer(struct taken *request)
{
    struct sure_op op = {SURE_OP_REPLY, SURE_OP_PENDING, 200, .request = request->request};
    runtime_gate((uint64_t) & (struct sure_batch){.ops = (uint64_t)&op, .op_count = 1});
    assert_int_equal(op.result, 0);
    request->is_open = false;
}

static size_t count_taken(uint32_t link)
{
    size_t count = 0;
    for (size_t i = 0; i < taken_count; i++)
        count += taken[i].link == link;
    return count;
}

static int end_links(void **state)
{
    (void)state;
    for (; link_count; link_count--) {
        struct sure_control down = {.cell = links[link_count - 1].cell, .target = SURE_INBOUND};
        tell(SURE_CONTROL_LINK_DOWN, &down, sizeof down);
    }
    for (; taken_count; taken_count--)
        if (taken[taken_count - 1].is_open)
            answer(&taken[taken_count - 1]);
    return 0;
}

/* Once the function is full, it ends one at a time. Each link has more than it will ever get. */
static void assert_links_take_turns(bool for_follow_ups)
{
    enum { LINKS = 3, ROUNDS = 5 };
    for (size_t i = 0; i < LINKS; i++)
        send_requests(add_link(for_follow_ups), 80);
    size_t first_batch = take_all(), before[LINKS];
    assert_true(first_batch < 80);
    for (uint32_t link = 0; link < LINKS; link++)
        before[link] = count_taken(link);
    for (size_t i = 0; i < (size_t)LINKS * ROUNDS; i++) {
        answer(&taken[i]);
        assert_int_equal(take_all(), 1);
    }
    for (uint32_t link = 0; link < LINKS; link++)
        assert_int_equal(count_taken(link) - before[link], ROUNDS);
}

static void callers_take_turns_at_a_full_function(void **state)
{
    (void)state;
    assert_links_take_turns(false);
}

static void their_follow_ups_take_turns_too(void **state)
{
    (void)state;
    assert_links_take_turns(true);
}

static void requests_and_follow_ups_take_turns_at_a_full_queue(void **state)
{
    (void)state;
    uint32_t requests = add_link(false), follow_ups = add_link(true);
    send_requests(requests, 20);
    send_requests(follow_ups, 20);
    for (size_t i = 0; i < 10; i++) {
        assert_int_equal(take(SURE_MAX_EVENT), 1);
        answer(&taken[i]);
    }
    assert_int_equal(count_taken(requests), 5);
    assert_int_equal(count_taken(follow_ups), 5);
}

/* They fill the same table, and the function has a stack for each. */
static void follow_ups_have_a_budget_beside_concurrency(void **state)
{
    (void)state;
    enum { BUDGET = SURE_FOLLOW_UPS(CONCURRENCY) };
    uint32_t one = add_link(true), other = add_link(true), requests = add_link(false);
    send_requests(one, BUDGET - 1);
    send_requests(other, BUDGET - 1);
    assert_int_equal(take_all(), BUDGET);
    send_requests(requests, CONCURRENCY + 1);
    assert_int_equal(take_all(), CONCURRENCY);
    assert_int_equal(count_taken(requests), CONCURRENCY);

    answer(&taken[0]);
    assert_int_equal(take_all(), 1);
    assert_int_equal(count_taken(one) + count_taken(other), BUDGET + 1);
}

/* To a function that the app does not have. */
static int result_of_call(uint64_t deadline)
{
    struct sure_op op = {SURE_OP_CALL, SURE_OP_PENDING, .target = 1, .request = taken[0].request,
                         .deadline = deadline};
    runtime_gate((uint64_t) & (struct sure_batch){.ops = (uint64_t)&op, .op_count = 1});
    return op.result;
}

static void calls_wait_for_a_new_policy_until_their_deadlines(void **state)
{
    (void)state;
    send_requests(add_link(false), 1);
    assert_int_equal(take_all(), 1);
    tell(SURE_CONTROL_PAUSE, NULL, 0);
    assert_int_equal(result_of_call(SURE_NEVER), SURE_OP_PENDING);
    assert_int_equal(result_of_call(0), -ETIMEDOUT);
    tell(SURE_CONTROL_RESUME, NULL, 0);
    assert_int_equal(result_of_call(SURE_NEVER), -ENOENT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        runtime_test(callers_take_turns_at_a_full_function),
        runtime_test(their_follow_ups_take_turns_too),
        runtime_test(requests_and_follow_ups_take_turns_at_a_full_queue),
        runtime_test(calls_wait_for_a_new_policy_until_their_deadlines),
        runtime_test(follow_ups_have_a_budget_beside_concurrency),
    };
    return cmocka_run_group_tests(tests, start_runtime, unmap_pool);
}
