#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdio.h>

#include "plane/routes.h"

#define MANY 5000 /* more than the table has buckets */

struct service {
    char unused;
};

static struct service front, api, users, hidden, docs, many[MANY];

static void nothing_matches_before_the_first_app(void **state)
{
    (void)state;
    assert_null(routes_match("localhost", "/"));
    assert_null(routes_by_name("front.shop"));
}

static int add_apps(void **state)
{
    (void)state;
    routes_set_default("shop");
    return routes_stage_function("api", "/api", &api) ||
           routes_stage_function("hidden", "", &hidden) ||
           routes_stage_function("front", "/", &front) ||
           routes_stage_function("users", "/api/users", &users) || routes_commit("shop") ||
           routes_stage_function("docs", "/docs", &docs) || routes_commit("wiki");
}

static void the_longest_route_wins_by_whole_segments(void **state)
{
    (void)state;
    assert_ptr_equal(routes_match("", "/"), &front);
    assert_ptr_equal(routes_match("", "/api"), &api);
    assert_ptr_equal(routes_match("", "/api/"), &api);
    assert_ptr_equal(routes_match("", "/apiary"), &front);
    assert_ptr_equal(routes_match("", "/API"), &front);
    assert_ptr_equal(routes_match("", "/api/users/7"), &users);
    assert_ptr_equal(routes_match("", "/api/users7"), &api);
    assert_ptr_equal(routes_match("", "/hidden"), &front);
}

static void a_host_picks_its_app(void **state)
{
    (void)state;
    assert_ptr_equal(routes_match("wiki.localhost", "/docs"), &docs);
    assert_ptr_equal(routes_match("WiKi.LocalHost:8080", "/docs"), &docs);
    assert_ptr_equal(routes_match("wiki.localhost.", "/docs"), &docs);
    assert_ptr_equal(routes_match("wiki.localhost.:80", "/docs"), &docs);
    assert_null(routes_match("wiki.localhost", "/api"));
}

static void every_other_host_goes_to_the_first_app(void **state)
{
    (void)state;
    const char *hosts[] = {"",
                           ".",
                           ":80",
                           "wiki",
                           "localhost",
                           ".localhost",
                           "wik.localhost",
                           "wikis.localhost",
                           "docs.wiki.localhost",
                           "wiki.localhost.example",
                           "[::1]:80"};
    for (size_t i = 0; i < sizeof(hosts) / sizeof(*hosts); i++)
        assert_ptr_equal(routes_match(hosts[i], "/docs"), &front);
}

static void the_owner_reaches_any_function_by_name(void **state)
{
    (void)state;
    assert_ptr_equal(routes_by_name("hidden.shop"), &hidden);
    assert_ptr_equal(routes_by_name("docs.wiki:80"), &docs);
    const char *unknown[] = {"", ".", "shop", ".shop", "hidden.", "hid.shop", "docs.shop"};
    for (size_t i = 0; i < sizeof(unknown) / sizeof(*unknown); i++)
        assert_null(routes_by_name(unknown[i]));
}

static void apps_share_a_host_until_one_leaves(void **state)
{
    (void)state;
    assert_false(routes_stage_host("a.example") || routes_stage_function("f", "/x/y", &users) ||
                 routes_commit("deep"));
    assert_false(routes_stage_host("a.example") || routes_stage_function("f", "/x", &api) ||
                 routes_commit("wide"));
    assert_ptr_equal(routes_match("A.example:443", "/x/y/z"), &users);
    assert_ptr_equal(routes_match("a.example", "/x/z"), &api);
    assert_null(routes_match("a.example", "/"));

    assert_false(routes_commit("deep"));
    assert_ptr_equal(routes_match("a.example", "/x/y/z"), &api);
    assert_null(routes_by_name("f.deep"));
}

static void many_apps_stay_apart(void **state)
{
    (void)state;
    char name[32];
    for (int i = 0; i < MANY; i++) {
        snprintf(name, sizeof(name), "app%d", i);
        assert_int_equal(routes_stage_function("main", "/", &many[i]) || routes_commit(name), 0);
    }
    for (int i = 0; i < MANY; i++) {
        snprintf(name, sizeof(name), "app%d.localhost", i);
        assert_ptr_equal(routes_match(name, "/"), &many[i]);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nothing_matches_before_the_first_app),
        cmocka_unit_test_setup(the_longest_route_wins_by_whole_segments, add_apps),
        cmocka_unit_test(a_host_picks_its_app),
        cmocka_unit_test(every_other_host_goes_to_the_first_app),
        cmocka_unit_test(the_owner_reaches_any_function_by_name),
        cmocka_unit_test(apps_share_a_host_until_one_leaves),
        cmocka_unit_test(many_apps_stay_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
