/*
 * What one domain can take of a gateway's links to other nodes. The test plays the far gateway and
 * the TCP stack. No large body is ever filled, so they take no memory.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "peer/placement.h"
#include "peer/roles.h"
#include "plane/builtin.h"

#define trunk_test(test) cmocka_unit_test_teardown(test, close_trunks)

#define GATEWAY_ID 2
#define LARGEST_IN_QUOTA (QUOTA_STEPS * SURE_STEP / SURE_MAX_BODY)
#define MAX_CALLS 64
#define MAX_TRUNKS 256

/* The first two are one domain's. Jobs wait for the test, and the second has no instance. */
enum { BUSY_JOBS, BUSY_STREAMS, QUIET_JOBS, SERVICES };

static struct trunk *trunks[MAX_TRUNKS];
static size_t trunk_count;
static struct exchange *last_job;

static char arriving[FRAME_MAX_SIZE];
static size_t arriving_size;
/* What the stack has been given, but for loans. */
static char copied[4 * SURE_MIB];
static size_t copied_size, lent_size;

/* What the gateway has said, by call. */
static struct heard {
    bool has_room;
    int status;
    size_t data_size;
} heard[MAX_CALLS];
static uint64_t last_call;

static void stack_await(struct socket *socket, enum socket_event event)
{
    socket->awaited = event;
}

static ssize_t stack_read(struct socket *socket, char *data, size_t size)
{
    (void)socket;
    size = sure_min(size, arriving_size);
    memcpy(data, arriving, size);
    memmove(arriving, arriving + size, arriving_size -= size);
    return size ? (ssize_t)size : -EAGAIN;
}

static ssize_t stack_write(struct socket *socket, struct iovec *parts, size_t count)
{
    (void)socket;
    assert_true(count == 1 && parts->iov_len <= sizeof copied - copied_size);
    memcpy(copied + copied_size, parts->iov_base, parts->iov_len);
    copied_size += parts->iov_len;
    return (ssize_t)parts->iov_len;
}

static ssize_t stack_write_lent(struct socket *socket, struct iovec *parts,
                                struct socket_loan *const *loans, size_t count)
{
    lent_size += loans[0] ? parts->iov_len : 0;
    return stack_write(socket, parts, count);
}

static void stack_close(struct socket *socket)
{
    (void)socket;
}

static void on_changed(struct trunk *trunk)
{
    if (trunk->transport.fault)
        *(struct trunk **)trunk->owner = NULL;
}

static struct trunk *accept_stranger(const struct trunk_role *role)
{
    static const struct socket_carrier stack = {.await = stack_await,
                                                .read = stack_read,
                                                .write = stack_write,
                                                .write_lent = stack_write_lent,
                                                .close = stack_close,
                                                .reset_on_close = stack_close};
    struct trunk **place = &trunks[trunk_count++];
    assert_non_null(*place = trunk_create(role, NULL, on_changed, place));
    (*place)->transport.wire.socket.carrier = &stack;
    return *place;
}

static void note_frames(void)
{
    for (const char *next = copied; next < copied + copied_size;) {
        struct frame frame;
        ssize_t length = frame_parse(&frame, next, copied + copied_size - next);
        assert_true(length > 0 && frame.header.call < MAX_CALLS);
        struct heard *call = &heard[frame.header.call];
        size_t data_size = frame.header.kind == FRAME_DATA ? frame.header.size : 0;
        call->has_room |= frame.header.kind == FRAME_GO;
        call->data_size += data_size;
        if (frame.header.kind == FRAME_REPLY)
            call->status = frame.fields.status;
        next += length + data_size;
    }
    copied_size = 0;
}

static void settle(void)
{
    for (int turn = 0; turn < 16; turn++)
        ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    note_frames();
}

static void say(struct trunk *trunk, struct frame frame)
{
    frame_write(arriving, &frame);
    arriving_size = frame_length(&frame);
    trunk->transport.wire.socket.ready(&trunk->transport.wire.socket, SOCKET_READABLE);
    settle();
}

static void signal_to(struct trunk *trunk, enum frame_kind kind, uint64_t call)
{
    say(trunk, (struct frame){.header = {.kind = kind, .call = call}});
}

/* As after the greeting, with encryption off. */
static struct trunk *open_trunk(const struct trunk_role *role)
{
    struct trunk *trunk = accept_stranger(role);
    trunk->transport.is_open = true;
    signal_to(trunk, FRAME_HEARTBEAT, 0);
    return trunk;
}

static struct heard *ask(struct trunk *trunk, enum frame_kind kind, uint32_t service, size_t size)
{
    static const char body[FRAME_MAX_BODY];
    const struct placement *placement = service_numbered(service)->placement;
    last_job = NULL;
    say(trunk, (struct frame){.header = {.kind = kind, .call = ++last_call},
                              .fields = {.time = SURE_MAX_TIMEOUT,
                                         .service = service,
                                         .body_size = size,
                                         .name_size = placement->name_size},
                              .name = placement->name,
                              .body = body});
    return &heard[last_call];
}

static void answer(struct exchange *job, size_t size)
{
    assert_non_null(job);
    struct reply reply = {.status = 200, .size = size};
    if (size)
        assert_int_equal(
            body_move_to_pool(&reply.pages, &job->service->domain->port.pool, size, POOL_WHOLE), 0);
    reply.pages.size = size;
    builtin_finish(job, &reply);
    settle();
}

static struct heard *ask_for_reply(struct trunk *trunk, uint32_t service, size_t size)
{
    struct heard *call = ask(trunk, FRAME_REQUEST, service, 0);
    answer(last_job, size);
    return call;
}

static int take_job(void *state, struct exchange *exchange)
{
    (void)state;
    exchange->job = last_job = exchange;
    return 0;
}

static void drop_job(void *job)
{
    (void)job;
}

static int start_gateway(void **state)
{
    (void)state;
    static const struct builtin jobs = {.start = take_job, .abandon = drop_job};
    int channel[2];
    assert_int_equal(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel), 0);
    domains_start(channel[0]);
    for (uint32_t number = 0; number < 2; number++) {
        int pool = memfd_create("pool", 0);
        assert_int_equal(ftruncate(pool, SURE_POOL_SIZE), 0);
        struct gateway_order order = {GATEWAY_DOMAIN, number, .member = {GATEWAY_ID, 1}};
        assert_int_equal(domains_obey(&order, (int[]){pool, eventfd(0, EFD_NONBLOCK)}), 0);
    }
    for (uint32_t number = 0; number < SERVICES; number++) {
        struct gateway_order order = {
            GATEWAY_SERVICE, number == QUIET_JOBS,
            .service = {number, SURE_MAX_TIMEOUT, SURE_MAX_BODY, .app = {(char)('a' + number)}}};
        assert_int_equal(domains_obey(&order, (int[]){-1, -1}), 0);
        assert_int_equal(placement_set(&(struct gateway_place){.service = number}), 0);
        assert_true(placement_count_loads_of(service_numbered(number)->placement, 0));
        service_numbered(number)->builtin = number == BUSY_STREAMS ? NULL : &jobs;
    }
    return transports_start("here", (uint8_t[GATEWAY_KEY_SIZE]){0}, false);
}

static int close_trunks(void **state)
{
    (void)state;
    for (size_t i = 0; i < trunk_count; i++)
        if (trunks[i])
            trunk_fail(trunks[i], "the test is over");
    settle();
    memset(heard, 0, sizeof heard);
    trunk_count = last_call = lent_size = 0;
    struct holdings *left = &service_numbered(BUSY_JOBS)->domain->linked;
    bool is_clean = !left->bytes && !left->steps;
    *left = (struct holdings){0};
    return !is_clean;
}

static size_t lent_of_a_reply(bool rereads_loans)
{
    struct trunk *trunk = open_trunk(&serving_role);
    trunk->transport.wire.socket.rereads_loans = rereads_loans;
    struct heard *call = ask_for_reply(trunk, BUSY_JOBS, 2 * FRAME_MAX_BODY);
    lent_size = 0;
    signal_to(trunk, FRAME_GO, last_call);
    assert_int_equal(call->data_size, 2 * FRAME_MAX_BODY);
    return lent_size;
}

/* A guest can change its pool's bytes, and a wrong checksum would stall every domain's calls. */
static void a_stack_that_would_read_a_body_twice_gets_a_copy(void **state)
{
    (void)state;
    assert_int_equal(lent_of_a_reply(false), 2 * FRAME_MAX_BODY);
    assert_int_equal(lent_of_a_reply(true), 0);
}

/* As if its other calls held that much, which would take long to fill. */
static void pretend_heap(long size)
{
    service_numbered(BUSY_JOBS)->domain->linked.bytes += size;
}

static void a_domain_has_one_heap_for_all_links(void **state)
{
    (void)state;
    struct trunk *one = open_trunk(&serving_role), *other = open_trunk(&serving_role);
    struct exchange *jobs[2];
    struct heard *calls[2];
    pretend_heap(128 * SURE_MIB - 2 * FRAME_MAX_BODY);
    for (size_t i = 0; i < 2; i++) {
        calls[i] = ask(one, FRAME_REQUEST, BUSY_JOBS, FRAME_MAX_BODY);
        assert_non_null(jobs[i] = last_job);
    }
    assert_int_equal(ask(other, FRAME_REQUEST, BUSY_JOBS, 0)->status, -EBUSY);
    assert_int_equal(ask_for_reply(other, QUIET_JOBS, 0)->status, 200);

    /* One that is let in finds that its stream has gone. */
    pretend_heap(63 * SURE_MIB);
    assert_int_equal(ask(other, FRAME_FOLLOW_UP, BUSY_STREAMS, 0)->status, -ECONNRESET);
    pretend_heap(SURE_MIB);
    assert_int_equal(ask(other, FRAME_FOLLOW_UP, BUSY_STREAMS, 0)->status, -EBUSY);

    pretend_heap(64 * SURE_MIB);
    answer(jobs[0], 0);
    assert_int_equal(calls[0]->status, -EBUSY);
    answer(jobs[1], 0);
    assert_int_equal(calls[1]->status, 200);
    pretend_heap(2 * FRAME_MAX_BODY - 256 * SURE_MIB);
}

static void large_requests_wait_for_their_domains_quota(void **state)
{
    (void)state;
    struct trunk *one = open_trunk(&serving_role), *other = open_trunk(&serving_role);
    for (size_t i = 0; i < LARGEST_IN_QUOTA; i++)
        assert_true(ask(one, FRAME_REQUEST, BUSY_JOBS, SURE_MAX_BODY)->has_room);
    const struct heard *waiting = ask(other, FRAME_REQUEST, BUSY_JOBS, SURE_MAX_BODY);
    assert_false(waiting->has_room || waiting->status);
    assert_true(ask(other, FRAME_REQUEST, QUIET_JOBS, SURE_MAX_BODY)->has_room);
    assert_int_equal(ask_for_reply(other, BUSY_JOBS, 0)->status, 200);

    signal_to(one, FRAME_CANCEL, 1);
    assert_true(waiting->has_room);

    for (size_t i = 0; i < LARGEST_IN_QUOTA / 2; i++)
        assert_true(ask(one, FRAME_FOLLOW_UP, BUSY_STREAMS, SURE_MAX_BODY)->has_room);
    waiting = ask(other, FRAME_FOLLOW_UP, BUSY_STREAMS, SURE_MAX_BODY);
    assert_false(waiting->has_room || waiting->status);
}

static void large_replies_that_a_peer_leaves_are_refused_past_twice_the_quota(void **state)
{
    (void)state;
    struct trunk *one = open_trunk(&serving_role), *other = open_trunk(&serving_role);
    for (size_t i = 0; i < 2 * LARGEST_IN_QUOTA; i++)
        assert_int_equal(ask_for_reply(one, BUSY_JOBS, SURE_MAX_BODY)->status, 200);
    assert_int_equal(ask_for_reply(other, BUSY_JOBS, SURE_MIB)->status, -EBUSY);
    assert_int_equal(ask_for_reply(other, BUSY_JOBS, 0)->status, 200);
    assert_int_equal(ask_for_reply(other, QUIET_JOBS, SURE_MIB)->status, 200);
}

/* These stand in for peers.c, which would dial. */
uint32_t peer_number(const struct trunk *dialled)
{
    (void)dialled;
    return 0;
}

struct trunk *peer_trunk(uint32_t number)
{
    (void)number;
    return NULL;
}

uint32_t peers_numbered(void)
{
    return 1;
}

static void ignore_end(struct exchange *exchange, struct reply *reply)
{
    (void)exchange, (void)reply;
}

static void large_replies_from_a_peer_wait_past_twice_the_quota(void **state)
{
    (void)state;
    static struct exchange *calls;
    assert_non_null(calls = calloc(2 * LARGEST_IN_QUOTA + 1, sizeof *calls));
    struct trunk *trunk = open_trunk(&calling_role);
    for (size_t i = 0; i <= 2 * LARGEST_IN_QUOTA; i++) {
        calls[i] = (struct exchange){
            .service = service_numbered(BUSY_JOBS), .deadline = SURE_NEVER, .done = ignore_end};
        assert_int_equal(calling_request(trunk, &calls[i], node_clock()), 0);
        say(trunk, (struct frame){.header = {.kind = FRAME_REPLY, .call = i + 1},
                                  .fields = {.status = 200, .body_size = SURE_MAX_BODY}});
        assert_int_equal(heard[i + 1].has_room, i < 2 * LARGEST_IN_QUOTA);
    }
}

static void domains_share_a_window_of_large_bodies_equally(void **state)
{
    (void)state;
    struct trunk *trunk = open_trunk(&serving_role);
    for (uint64_t call = 1; call <= 4; call++) {
        ask_for_reply(trunk, call < 4 ? BUSY_JOBS : QUIET_JOBS, 3 * SURE_MIB);
        signal_to(trunk, FRAME_GO, call);
    }
    assert_int_equal(heard[1].data_size, SURE_MIB);
    assert_int_equal(heard[2].data_size + heard[3].data_size + heard[4].data_size, 0);
    assert_int_equal(ask_for_reply(trunk, QUIET_JOBS, 0)->status, 200);

    signal_to(trunk, FRAME_RECEIPT, SURE_MIB);
    assert_int_equal(heard[4].data_size, SURE_MIB / 2);
    assert_true(heard[2].data_size && heard[3].data_size);
}

static void the_oldest_stranger_makes_way_but_no_peer_does(void **state)
{
    (void)state;
    open_trunk(&serving_role);
    for (size_t i = 0; i < 128 + 1; i++)
        accept_stranger(&serving_role);
    settle();
    for (size_t i = 0; i < trunk_count; i++)
        assert_int_equal(!trunks[i], i == 1);
}

static void a_young_gateway_asks_again_for_requests_but_not_events(void **state)
{
    (void)state;
    struct trunk *trunk = open_trunk(&serving_role);
    for (uint16_t flow = 0; flow < 2; flow++) {
        serving_start();
        say(trunk, (struct frame){.header = {.kind = FRAME_REQUEST, .call = ++last_call},
                                  .fields = {.time = SURE_SECOND, .name_size = 1, .flow = flow},
                                  .name = "?"});
        assert_int_equal(heard[last_call].status, flow ? -EBUSY : -ERESTART);
    }
}

static void requests_pass_an_event_whose_function_has_moved_away(void **state)
{
    (void)state;
    struct service *service = service_numbered(QUIET_JOBS);
    struct sure_flow flow = {.origin = 1, .under_way = 1};
    struct exchange event = {.service = service, .flow = &flow};
    service->placement->peer_count = 1;
    exchange_start(&event);
    ask(open_trunk(&serving_role), FRAME_REQUEST, QUIET_JOBS, 0);
    answer(last_job, 0);
    exchange_abandon(&event);
    service->placement->peer_count = 0;
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        trunk_test(a_stack_that_would_read_a_body_twice_gets_a_copy),
        trunk_test(a_domain_has_one_heap_for_all_links),
        trunk_test(large_requests_wait_for_their_domains_quota),
        trunk_test(large_replies_that_a_peer_leaves_are_refused_past_twice_the_quota),
        trunk_test(large_replies_from_a_peer_wait_past_twice_the_quota),
        trunk_test(domains_share_a_window_of_large_bodies_equally),
        trunk_test(a_young_gateway_asks_again_for_requests_but_not_events),
        trunk_test(requests_pass_an_event_whose_function_has_moved_away),
        trunk_test(the_oldest_stranger_makes_way_but_no_peer_does),
    };
    return cmocka_run_group_tests(tests, start_gateway, NULL);
}
