/* What callers and clients can make the gateway keep. The test plays them and the agent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "plane/builtin.h"
#include "plane/domain.h"

enum { GATEWAY_SEAT = 1, CALLER_SEAT, LINK_CELL, GATEWAY_ID, CALLER_ID };
enum { NEAR, FAR }; /* domains, with a service each. The caller is in the first */

static struct service *service;
static struct sure_port port;
static struct sure_link to_gateway;

static void ring_nobody(struct sure_link *link)
{
    (void)link;
}

static void obey(struct gateway_order order, int first, int second)
{
    assert_int_equal(domains_obey(&order, (int[]){first, second}), 0);
}

static void add_domain(uint32_t number, uint64_t max_body)
{
    int pool = memfd_create("pool", 0);
    assert_int_equal(ftruncate(pool, SURE_POOL_SIZE), 0);
    obey((struct gateway_order){GATEWAY_DOMAIN, number, .member = {GATEWAY_ID, GATEWAY_SEAT}}, pool,
         eventfd(0, EFD_NONBLOCK));
    obey((struct gateway_order){GATEWAY_SERVICE, number,
                                .service = {number, SURE_MAX_TIMEOUT, max_body}},
         -1, -1);
}

static void link_to(struct sure_link *link, uint32_t callee, uint32_t cell)
{
    struct sure_control up = {.cell = cell,
                              .peer = CALLER_ID,
                              .peer_seat = CALLER_SEAT,
                              .target = SURE_INBOUND,
                              .service = callee};
    obey((struct gateway_order){.kind = SURE_CONTROL_LINK_UP, .control = up},
         cell == LINK_CELL ? eventfd(0, EFD_NONBLOCK) : -1, -1);
    up = (struct sure_control){.cell = cell, .peer = GATEWAY_ID, .peer_seat = GATEWAY_SEAT};
    link_open(link, &port, &up, LINK_CALLER);
}

static int link_up(void **state)
{
    (void)state;
    int channel[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel))
        return -1;
    domains_start(channel[0]);
    add_domain(NEAR, 0);
    add_domain(FAR, SURE_MAX_BODY);
    service = service_numbered(NEAR);
    port = (struct sure_port){.pool = {service->domain->port.pool.base, CALLER_ID},
                              .ring_doorbell = ring_nobody};
    link_to(&to_gateway, NEAR, LINK_CELL);
    return 0;
}

static bool call(uint64_t deadline, uint32_t body_size)
{
    struct sure_message request = {.deadline = deadline, .body = "x", .body_size = body_size};
    bool is_sent = link_send(&to_gateway, &request);
    port_flush(&port);
    bridges_pump(service->domain, node_clock());
    port_flush(&service->domain->port);
    return is_sent;
}

static int next_status(void)
{
    struct sure_message reply;
    assert_int_equal(link_peek(&to_gateway, &reply), 1);
    link_consume(&to_gateway);
    return reply.status;
}

/* Sorting by deadline would let a caller choose the cost of each insertion. */
static void calls_wait_in_the_order_that_they_came(void **state)
{
    (void)state;
    uint64_t later = node_clock() + 1000 * SURE_SECOND;
    for (int i = 0; i < 3; i++)
        call(later - i, 0);
    const struct exchange *exchange;
    TAILQ_FOREACH (exchange, &service->waiting, waiting)
        assert_int_equal(exchange->deadline, later--);
    assert_int_equal(service->waiting_count, 3);
}

static void a_link_that_policy_has_closed_carries_nothing(void **state)
{
    (void)state;
    struct sure_control refusal = {.cell = LINK_CELL, .target = SURE_INBOUND, .error = -EACCES};
    obey((struct gateway_order){.kind = SURE_CONTROL_REFUSED, .control = refusal}, -1, -1);
    call(SURE_NEVER, 0);
    assert_int_equal(next_status(), -EACCES);
}

static void errors_that_nobody_reads_are_charged(void **state)
{
    (void)state;
    while (call(SURE_NEVER, 1))
        continue;
    assert_true(service->domain->relayed.bytes >= 4000 * sizeof(struct exchange));
}

static void an_event_does_not_leave_its_domain(void **state)
{
    (void)state;
    struct sure_link link;
    link_to(&link, FAR, LINK_CELL + 1);

    static const char head[] = ":topic\0$schedule";
    struct sure_message message = {.deadline = SURE_NEVER, .head = head, .head_size = sizeof head};
    assert_true(link_send(&link, &message));
    port_flush(&port);
    bridges_pump(service->domain, node_clock());
    port_flush(&service->domain->port);
    assert_int_equal(link_peek(&link, &message), 1);
    assert_int_equal(message.status, -EACCES);
}

/* Its steps are never touched, so they take no memory. */
static void large_requests_past_the_quota_stay_in_their_ring(void **state)
{
    (void)state;
    enum { CELL = LINK_CELL + 2, FITTING = QUOTA_STEPS * SURE_STEP / SURE_MAX_BODY };
    struct sure_link link;
    link_to(&link, FAR, CELL);
    for (size_t i = 0; i < FITTING + 1; i++) {
        bool dirty;
        struct sure_message request = {
            .deadline = SURE_NEVER,
            .body_size = SURE_MAX_BODY,
            .buffer = pool_claim(&port.pool, SURE_MAX_BODY, POOL_WHOLE, &dirty)};
        assert_true(request.buffer.count && link_send(&link, &request));
    }
    port_flush(&port);
    bridges_pump(service->domain, node_clock());
    port_flush(&service->domain->port);
    assert_int_equal(pool_count_offers(&port.pool, CELL), pool_steps(SURE_MAX_BODY));

    struct sure_control down = {.cell = CELL, .target = SURE_INBOUND};
    obey((struct gateway_order){.kind = SURE_CONTROL_LINK_DOWN, .control = down}, -1, -1);
    bridges_pump(service->domain, node_clock());
    assert_int_equal(service->domain->relayed.steps, 0);
}

static int take_job(void *place, struct exchange *exchange)
{
    exchange->job = *(struct exchange **)place = exchange;
    return 0;
}

/* `held` stands for the domain's other calls, which would take long to fill. */
static int status_of_reply(struct sure_link *link, size_t held)
{
    static const struct builtin jobs = {.start = take_job};
    static struct exchange *job;
    struct service *far = service_numbered(FAR);
    struct sure_message message = {.deadline = SURE_NEVER};
    assert_true(link_send(link, &message));
    port_flush(&port);
    bridges_pump(service->domain, node_clock());
    far->builtin = &jobs;
    far->builtin_state = &job;
    exchanges_send(far->domain, node_clock());
    far->builtin = NULL;

    service->domain->relayed.bytes += held;
    builtin_finish(job, &(struct reply){.status = 200, .data = "x", .size = 1});
    service->domain->relayed.bytes -= held;
    bridges_pump(service->domain, node_clock());
    port_flush(&service->domain->port);
    assert_int_equal(link_peek(link, &message), 1);
    link_consume(link);
    port_flush(&port);
    return message.status;
}

static void replies_fail_past_twice_the_heap_that_requests_get(void **state)
{
    (void)state;
    struct sure_link link;
    link_to(&link, FAR, LINK_CELL + 3);
    assert_int_equal(status_of_reply(&link, 127 * SURE_MIB), 200);
    assert_int_equal(status_of_reply(&link, 128 * SURE_MIB), -EBUSY);
}

static void stalled_uploads_get_all_their_room_only_in_half_of_the_pool(void **state)
{
    (void)state;
    enum { GENEROUS = SURE_STEPS / 2 * SURE_STEP / SURE_MAX_BODY, UPLOADS = 4 * GENEROUS };
    struct body uploads[UPLOADS] = {0};
    for (size_t i = 0; i < UPLOADS; i++) {
        assert_int_equal(body_reserve_upload(&uploads[i], service_numbered(FAR),
                                             SURE_MAX_COPIED + 1, SURE_MAX_BODY),
                         0);
        assert_int_equal(uploads[i].capacity, i < GENEROUS ? SURE_MAX_BODY : SURE_STEP);
    }
    for (size_t i = 0; i < UPLOADS; i++)
        body_free(&uploads[i]);
}

static struct {
    size_t count;
    const struct exchange *last;
    int status;
} ended;

static void note_end(struct exchange *exchange, struct reply *reply)
{
    ended.count++;
    ended.last = exchange;
    ended.status = reply->status;
}

static void a_function_has_only_so_many_requests_waiting(void **state)
{
    (void)state;
    enum { MOST = 16384 };
    static struct exchange *exchanges;
    ended.count = 0;
    assert_non_null(exchanges = calloc(MOST + 1, sizeof *exchanges));
    for (size_t i = 0; i <= MOST; i++) {
        exchanges[i] = (struct exchange){.service = service_numbered(FAR), .done = note_end};
        exchange_start(&exchanges[i]);
    }
    exchanges_send(service_numbered(FAR)->domain, node_clock());
    assert_int_equal(ended.count, 1);
    assert_ptr_equal(ended.last, &exchanges[MOST]);
    assert_int_equal(ended.status, -EBUSY);
}

static struct {
    size_t count;
    const struct sure_flow *flow; /* all others fail */
    struct exchange *next;        /* of those that may start */
} tries;

static int start_free_events(void *state, struct exchange *exchange)
{
    (void)state;
    tries.count++;
    if (exchange->flow->under_way)
        return -EAGAIN;
    if (exchange->flow != tries.flow)
        return -ENOENT;
    assert_ptr_equal(exchange, tries.next++);
    return 0;
}

static void held_events_are_seldom_tried_and_keep_their_order(void **state)
{
    (void)state;
    enum { OWN = 2, HELD = 1000, ALL = 2 * HELD };
    static const struct builtin jobs = {.start = start_free_events};
    static struct exchange *events;
    assert_non_null(events = calloc(ALL + 1, sizeof *events));
    struct exchange *failing = events + HELD + 1;
    static struct sure_flow flow = {.under_way = 1}, doomed;
    add_domain(OWN, 0);
    struct service *own = service_numbered(OWN);
    own->builtin = &jobs;
    tries.flow = &flow;
    for (size_t i = 0; i < ALL; i++) {
        struct exchange *exchange = i < HELD ? &events[i] : &failing[i - HELD];
        *exchange =
            (struct exchange){.service = own, .flow = i < HELD ? &flow : &doomed, .done = note_end};
        exchange_start(exchange);
    }
    uint64_t now = node_clock();
    exchanges_send(own->domain, now);
    assert_int_equal(tries.count, 1 + HELD);
    assert_int_equal(own->waiting_count, HELD);

    flow.under_way = 0;
    tries.next = events;
    events[HELD] = (struct exchange){.service = own, .flow = &flow};
    exchange_start(&events[HELD]);
    uint64_t due = exchanges_send(own->domain, now + 1);
    assert_int_equal(tries.count, 1 + HELD);
    assert_in_range(due, now + 2, now + SURE_MS);
    exchanges_send(own->domain, due);
    assert_ptr_equal(tries.next, events + HELD + 1);
}

static void on_patience(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
}

/* Its end of a new link from the gateway, which has the cell after its seat. */
static void add_instance(struct sure_link *link, struct sure_port *own, uint32_t number,
                         uint32_t seat)
{
    *own =
        (struct sure_port){.pool = {service_numbered(number)->domain->port.pool.base, 100 + seat},
                           .ring_doorbell = ring_nobody};
    struct sure_control up = {
        .cell = seat + 1, .peer = own->pool.self, .peer_seat = seat, .target = number};
    obey((struct gateway_order){SURE_CONTROL_LINK_UP, number, .control = up},
         eventfd(0, EFD_NONBLOCK), -1);
    up = (struct sure_control){.cell = seat + 1, .peer = GATEWAY_ID, .peer_seat = GATEWAY_SEAT};
    link_open(link, own, &up, LINK_CALLEE);
}

/* No doorbell follows a death, and the pump has tried the event before it ends the dead calls. */
static void a_death_that_frees_a_flow_keeps_the_loop_awake(void **state)
{
    (void)state;
    enum { OWN = 3, OLD_SEAT = 10, NEW_SEAT = 20 };
    static struct sure_flow flow;
    static struct exchange first, second;
    struct sure_port ports[2];
    struct sure_link old, new;
    struct sure_message message;
    add_domain(OWN, 0);
    add_instance(&old, &ports[0], OWN, OLD_SEAT);
    first = second =
        (struct exchange){.service = service_numbered(OWN), .flow = &flow, .done = note_end};
    exchange_start(&first);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    assert_int_equal(link_peek(&old, &message), 1);
    link_consume(&old);
    port_flush(&ports[0]);

    struct sure_control gone = {.cell = old.cell, .target = OWN};
    obey((struct gateway_order){SURE_CONTROL_DRAIN, OWN, .control = gone}, -1, -1);
    add_instance(&new, &ports[1], OWN, NEW_SEAT);
    exchange_start(&second);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    assert_int_equal(link_peek(&new, &message), 0);

    obey((struct gateway_order){SURE_CONTROL_LINK_DOWN, OWN, .control = gone}, -1, -1);
    static ev_timer patience;
    ev_timer_init(&patience, on_patience, 5, 0);
    ev_timer_start(EV_DEFAULT, &patience);
    ev_run(EV_DEFAULT, EVRUN_ONCE);
    assert_ptr_equal(ended.last, &first);
    assert_int_equal(ended.status, -ECONNRESET);
    assert_true(ev_is_active(&patience));
    ev_timer_stop(EV_DEFAULT, &patience);
    ev_run(EV_DEFAULT, EVRUN_NOWAIT);
    assert_int_equal(link_peek(&new, &message), 1);
}

static void assert_refused_at(struct exchange *request, uint64_t now)
{
    ended.last = NULL;
    exchanges_send(request->service->domain, now);
    assert_ptr_equal(ended.last, request);
    assert_int_equal(ended.status, -EAGAIN);
}

static void a_request_over_its_rate_does_not_wait_for_held_events(void **state)
{
    (void)state;
    enum { OWN = 4 };
    static struct sure_flow flow = {.under_way = 1}; /* at an instance that has gone */
    static struct exchange event, request;
    add_domain(OWN, 0);
    struct service *own = service_numbered(OWN);
    event = (struct exchange){.service = own, .flow = &flow};
    request = (struct exchange){.service = own, .done = note_end};
    exchange_start(&event);
    uint64_t now = node_clock();
    exchanges_send(own->domain, now);

    own->watch.rate = (struct sure_rate){.cost = SURE_SECOND}; /* no burst, so none may pass */
    exchange_start(&request);
    assert_refused_at(&request, now + 1); /* too soon to try the event again */

    static struct exchange unseen;
    unseen = (struct exchange){.service = own, .flow = &flow, .deadline = SURE_NEVER};
    exchange_start(&request);
    exchange_repeat(&unseen); /* which goes ahead of it */
    assert_refused_at(&request, now + 2);
    assert_int_equal(own->waiting_count, 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_death_that_frees_a_flow_keeps_the_loop_awake),
        cmocka_unit_test(a_request_over_its_rate_does_not_wait_for_held_events),
        cmocka_unit_test(an_event_does_not_leave_its_domain),
        cmocka_unit_test(large_requests_past_the_quota_stay_in_their_ring),
        cmocka_unit_test(replies_fail_past_twice_the_heap_that_requests_get),
        cmocka_unit_test(stalled_uploads_get_all_their_room_only_in_half_of_the_pool),
        cmocka_unit_test(a_function_has_only_so_many_requests_waiting),
        cmocka_unit_test(held_events_are_seldom_tried_and_keep_their_order),
        cmocka_unit_test(calls_wait_in_the_order_that_they_came),
        cmocka_unit_test(a_link_that_policy_has_closed_carries_nothing),
        cmocka_unit_test(errors_that_nobody_reads_are_charged),
    };
    return cmocka_run_group_tests(tests, link_up, NULL);
}
