/* The agent under a function that takes a request and crashes, as fast as it is started. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "app/text.h"
#include "contract/orders.h"
#include "node/function.h"

#define TRIES 1500

static struct domain domain;
static struct function function;
static struct service service = {0, &function};
static struct vm_plan running;
static uint32_t dead_link;
static int starts, refusals;

struct service *service_find(uint32_t number)
{
    return number ? NULL : &service;
}

bool gateway_can_ring(const struct member *member)
{
    return member;
}

static int start_vm(const struct vm_plan *plan, struct vm **vm)
{
    static struct vm only;
    running = *plan;
    *vm = &only;
    starts++;
    return 0;
}

static void tell_gateway(struct member *gateway, enum sure_control_kind kind,
                         const struct sure_control *control)
{
    (void)gateway;
    if (kind == SURE_CONTROL_LINK_DOWN)
        dead_link = control->cell;
    refusals += kind == SURE_CONTROL_REFUSED && control->error == -ECONNRESET;
}

static void a_domain_gets_a_burst_of_restarts_and_then_100_a_second(void **state)
{
    (void)state;
    static const struct backend backend = {.start = start_vm};
    static struct app_function spec = {"f", .timeout = SURE_SECOND, .concurrency = 1,
                                       .scale = {.max = 1, .idle = SURE_SECOND}};
    static const struct app app = {"app", .functions = &spec, .function_count = 1};
    static struct function *targets[] = {&function};
    assert_int_equal(domain_open(&domain, "app", 0), 0);
    domain.cpu_group = -1;
    domain.gateway = (struct member){.max_links = 1, .tell = tell_gateway};
    assert_int_equal(domain_join(&domain, &domain.gateway), 0);
    function = (struct function){.program = {.app = &app, .spec = &spec, .backend = &backend},
                                 .targets = targets,
                                 .is_open = true,
                                 .service = &service,
                                 .domain = &domain};
    function_open(&function);
    text_divert(fopen("/dev/null", "we"));

    uint64_t began = node_clock();
    for (int i = 0; i < TRIES; i++) {
        assert_true(linking_connect(&domain.gateway, &(struct sure_control){0}));
        if (TAILQ_EMPTY(&function.instances))
            continue;
        domain_seat(running.member)->has_served = true;
        running.exited(running.owner, 0);
        assert_true(linking_hear(&domain.gateway, SURE_CONTROL_CLOSED, dead_link));
    }
    assert_in_range(starts, 500, 502 + (node_clock() - began) / (10 * SURE_MS));
    assert_int_equal(refusals, TRIES - starts);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_domain_gets_a_burst_of_restarts_and_then_100_a_second),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
