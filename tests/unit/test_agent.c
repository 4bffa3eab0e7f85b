/*
 * The agent, with no VMs and no gateway. A guest that has been taken over heeds neither its policy
 * nor a drain, so the test says what such a one would, and listens as the gateway.
 */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "node/agent.h"

enum { FAR_TARGET = 1 };

/* A version of an app that has one function. */
struct version {
    struct release release;
    struct function function, *targets[2];
    struct app_function spec;
};

static struct domain near_domain, far_domain;
static struct site near_site = {.name = "near"}, far_site = {.name = "far"};
static struct version near;

static struct vm vm;
static bool stops_while_starting;
static int kills;

/* What the gateway has heard of each of the near domain's cells. */
static struct {
    bool is_up;
    int refusal;
} bridges[SURE_CELLS];
static uint32_t newest_bridge;

static int start_vm(const struct vm_plan *plan, struct vm **started)
{
    if (stops_while_starting)
        instance_kill(plan->owner, "its line is full");
    *started = &vm;
    return 0;
}

static void kill_vm(struct vm *killed)
{
    assert_ptr_equal(killed, &vm);
    kills++;
}

static void tell_gateway(struct member *gateway, enum sure_control_kind kind,
                         const struct sure_control *control)
{
    (void)gateway;
    if (kind == SURE_CONTROL_LINK_UP)
        bridges[newest_bridge = control->cell].is_up = true;
    if (kind == SURE_CONTROL_REFUSED && control->target == SURE_INBOUND)
        bridges[control->cell].refusal = control->error;
}

static void deploy(struct version *version, struct site *site, struct domain *domain)
{
    static const struct backend backend = {.start = start_vm, .kill = kill_vm};
    struct release *release = &version->release;
    version->spec.name = "f";
    version->spec.timeout = version->spec.scale.idle = SURE_MAX_TIMEOUT;
    version->spec.concurrency = version->spec.scale.max = 1;
    release->app.name = site->name;
    release->app.functions = &version->spec;
    release->app.function_count = release->function_count = 1;
    release->functions = version->targets[0] = &version->function;
    release->targets = version->targets;
    release->site = site;
    release->domain = domain;
    version->function = (struct function){
        .program = {.app = &release->app, .spec = &version->spec, .backend = &backend},
        .targets = version->targets,
        .domain = domain,
        .owner = release,
    };
    function_open(&version->function);
    LIST_INSERT_HEAD(&site->releases, release, entry);
    switch_site(site, release);
}

static void deploy_far(bool accepts_near)
{
    static struct version versions[8], *next = versions;
    static char *accepted[] = {"near/f"};
    next->spec = (struct app_function){.accepts = accepted, .accept_count = accepts_near};
    deploy(next++, &far_site, &far_domain);
}

static int start_node(void **state)
{
    (void)state;
    static char *outsiders[] = {"far/f"};
    static size_t calls[] = {FAR_TARGET};
    static const struct node_options options;
    agent.loader.options = &options;
    if (domain_open(&near_domain, "near", 0) || domain_open(&far_domain, "far", 1))
        return -1;
    near_domain.gateway = (struct member){.max_links = 64, .tell = tell_gateway};
    assert_int_equal(domain_join(&near_domain, &near_domain.gateway), 0);
    near_domain.cpu_group = -1;
    TAILQ_INSERT_TAIL(&agent.sites, &near_site, entry);
    TAILQ_INSERT_TAIL(&agent.sites, &far_site, entry);
    near.spec = (struct app_function){.calls = calls, .call_count = 1};
    near.release.app = (struct app){.outsiders = outsiders, .outsider_count = 1};
    deploy(&near, &near_site, &near_domain);
    return 0;
}

static struct member *start_guest(void)
{
    assert_int_equal(instance_start(&near.function, NULL, false), 0);
    return &TAILQ_LAST(&near.function.instances, instance_list)->member;
}

/* Returns the link's cell, or 0 if it gets none. With a parent, it is for that one's follow-ups. */
static uint32_t ask_for_link(struct member *guest, uint32_t parent)
{
    newest_bridge = 0;
    struct sure_control question = {.target = FAR_TARGET, .parent = parent};
    assert_true(linking_connect(guest, &question));
    return newest_bridge;
}

static bool carries(uint32_t cell)
{
    return bridges[cell].is_up && !bridges[cell].refusal;
}

static void a_deploy_leaves_a_stream_its_follow_ups(void **state)
{
    (void)state;
    deploy_far(true);
    struct member *guest = start_guest();
    uint32_t link = ask_for_link(guest, 0);
    deploy_far(true);
    assert_true(carries(link) && carries(ask_for_link(guest, link)));
}

static void a_revoked_link_loses_its_follow_ups(void **state)
{
    (void)state;
    deploy_far(true);
    struct member *guest = start_guest();
    uint32_t link = ask_for_link(guest, 0), follow_ups = ask_for_link(guest, link);
    assert_true(carries(link) && carries(follow_ups));
    deploy_far(false);
    assert_int_equal(bridges[link].refusal, -EACCES);
    assert_int_equal(bridges[follow_ups].refusal, -EACCES);
}

static void a_revoked_link_gets_no_new_one_for_follow_ups(void **state)
{
    (void)state;
    deploy_far(true);
    struct member *guest = start_guest();
    uint32_t link = ask_for_link(guest, 0);
    assert_true(carries(link));
    deploy_far(false);
    assert_false(carries(ask_for_link(guest, link)));
    assert_false(carries(ask_for_link(guest, 0)));
}

/* As a runtime would take it. */
static int last_refusal(struct sure_link *line)
{
    int refusal = 0, pause = 0;
    for (struct sure_message message; link_peek(line, &message) > 0; link_consume(line)) {
        const struct sure_control *control = (const struct sure_control *)message.body;
        if (message.status == SURE_CONTROL_PAUSE || message.status == SURE_CONTROL_RESUME)
            pause = message.status == SURE_CONTROL_PAUSE ? -EAGAIN : 0;
        else if (message.status == SURE_CONTROL_POLICY)
            refusal = control->policy.refusal;
    }
    port_flush(line->port);
    return pause ? pause : refusal;
}

static void a_busy_instance_outlasts_any_number_of_deploys_and_hears_of_the_last(void **state)
{
    (void)state;
    deploy_far(false);
    struct instance *busy = instance_of(start_guest());
    for (size_t i = 0; i < SURE_RING_SIZE / RING_ALIGN; i++)
        news_tell(busy, FAR_TARGET);
    assert_int_equal(busy->state, INSTANCE_STARTING);

    struct sure_link line;
    link_open(&line, &near_domain.port, &(struct sure_control){.cell = busy->member.seat},
              LINK_CALLEE);
    assert_int_equal(last_refusal(&line), -EAGAIN);
    ev_invoke(EV_DEFAULT, &busy->news_retry, EV_TIMER);
    assert_int_equal(last_refusal(&line), -EACCES);
    assert_false(ev_is_active(&busy->news_retry));
}

static void an_app_cannot_use_up_the_accounts_of_others(void **state)
{
    (void)state;
    enum { NAMES = 513 }; /* enough pairs to fill the board */
    struct subject *own[NAMES], *other = accounts_subject("quiet", "f");
    for (size_t i = 0; i < NAMES; i++)
        own[i] =
            accounts_subject("greedy", (char[]){(char)('a' + i / 26), (char)('a' + i % 26), 0});
    for (size_t i = 0; i < (size_t)NAMES * NAMES; i++)
        accounts_find(own[i % NAMES], own[i / NAMES]);
    assert_true(accounts_number(accounts_find(other, NULL)));
    assert_string_equal(accounts_find(other, own[0])->caller->name, "greedy/*");

    for (size_t i = 0; i < (size_t)NAMES * NAMES; i++) {
        char name[16];
        snprintf(name, sizeof name, "%zu", i);
        accounts_find(accounts_subject("partner", name), NULL);
        if (!accounts_number(accounts_find(accounts_subject("partner", name), own[0])))
            break;
    }
    struct account *next = accounts_find(accounts_subject("quiet", "g"), NULL);
    assert_in_range(accounts_number(next), 1, 2 * 8192 + 16); /* each had its share and no more */
}

/* Nothing would kill it later, since it counts as stopping already. */
static void an_instance_that_is_stopped_before_it_has_a_vm_is_killed(void **state)
{
    (void)state;
    assert_int_equal(kills, 0);
    stops_while_starting = true;
    start_guest();
    stops_while_starting = false;
    assert_int_equal(kills, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_deploy_leaves_a_stream_its_follow_ups),
        cmocka_unit_test(a_revoked_link_loses_its_follow_ups),
        cmocka_unit_test(a_revoked_link_gets_no_new_one_for_follow_ups),
        cmocka_unit_test(a_busy_instance_outlasts_any_number_of_deploys_and_hears_of_the_last),
        cmocka_unit_test(an_app_cannot_use_up_the_accounts_of_others),
        cmocka_unit_test(an_instance_that_is_stopped_before_it_has_a_vm_is_killed),
    };
    return cmocka_run_group_tests(tests, start_node, NULL);
}
