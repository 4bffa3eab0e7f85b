/* What a caller in another domain can make the gateway keep. The test plays it and the agent. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include "domain.h"

enum { GATEWAY_SEAT = 1, CALLER_SEAT, LINK_CELL, GATEWAY_ID, CALLER_ID };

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

static int link_up(void **state)
{
    (void)state;
    int pool = memfd_create("pool", 0), channel[2];
    if (ftruncate(pool, SURE_POOL_SIZE) || socketpair(AF_UNIX, SOCK_SEQPACKET, 0, channel))
        return -1;
    domains_start(channel[0]);
    obey((struct gateway_order){.kind = GATEWAY_DOMAIN, .member = {GATEWAY_ID, GATEWAY_SEAT}}, pool,
         eventfd(0, EFD_NONBLOCK));
    obey((struct gateway_order){.kind = GATEWAY_SERVICE, .service.timeout = SURE_MAX_TIMEOUT}, -1,
         -1);
    struct sure_control up = {
        .cell = LINK_CELL, .peer = CALLER_ID, .peer_seat = CALLER_SEAT, .target = SURE_INBOUND};
    obey((struct gateway_order){.kind = SURE_CONTROL_LINK_UP, .control = up},
         eventfd(0, EFD_NONBLOCK), -1);

    service = service_numbered(0);
    port = (struct sure_port){.pool = {service->domain->port.pool.base, CALLER_ID},
                              .ring_doorbell = ring_nobody};
    up = (struct sure_control){.cell = LINK_CELL, .peer = GATEWAY_ID, .peer_seat = GATEWAY_SEAT};
    link_open(&to_gateway, &port, &up, LINK_CALLER);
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
    int pool = memfd_create("other", 0);
    assert_int_equal(ftruncate(pool, SURE_POOL_SIZE), 0);
    obey((struct gateway_order){.kind = GATEWAY_DOMAIN,
                                .domain = 1,
                                .member = {GATEWAY_ID, GATEWAY_SEAT}},
         pool, eventfd(0, EFD_NONBLOCK));
    obey((struct gateway_order){.kind = GATEWAY_SERVICE,
                                .domain = 1,
                                .service = {.number = 1, .timeout = SURE_MAX_TIMEOUT}},
         -1, -1);
    struct sure_control up = {.cell = LINK_CELL + 1,
                              .peer = CALLER_ID,
                              .peer_seat = CALLER_SEAT,
                              .target = SURE_INBOUND,
                              .service = 1};
    obey((struct gateway_order){.kind = SURE_CONTROL_LINK_UP, .control = up}, -1, -1);
    struct sure_link link;
    up = (struct sure_control){.cell = up.cell, .peer = GATEWAY_ID, .peer_seat = GATEWAY_SEAT};
    link_open(&link, &port, &up, LINK_CALLER);

    static const char head[] = ":topic\0$schedule";
    struct sure_message message = {.deadline = SURE_NEVER, .head = head, .head_size = sizeof head};
    assert_true(link_send(&link, &message));
    port_flush(&port);
    bridges_pump(service->domain, node_clock());
    port_flush(&service->domain->port);
    assert_int_equal(link_peek(&link, &message), 1);
    assert_int_equal(message.status, -EACCES);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_event_does_not_leave_its_domain),
        cmocka_unit_test(calls_wait_in_the_order_that_they_came),
        cmocka_unit_test(a_link_that_policy_has_closed_carries_nothing),
        cmocka_unit_test(errors_that_nobody_reads_are_charged),
    };
    return cmocka_run_group_tests(tests, link_up, NULL);
}
