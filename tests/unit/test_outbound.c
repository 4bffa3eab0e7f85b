/* The pure parts of `url:`. Addresses here are only judged; no socket is ever made. */
#include "contract/address.h"
#include "outbound/target.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define EACH(word, words)                                                    \
    for (char *rest, *(word) = strtok_r(strdupa(words), " ", &rest); (word); \
         (word) = strtok_r(NULL, " ", &rest))

static bool allows(const char *cidr, const char *text)
{
    struct address_range range, address;
    assert_true(!cidr || address_range_parse(cidr, &range));
    assert_true(address_range_parse(text, &address));
    return address_is_allowed(&address.first, &range, cidr ? 1 : 0);
}

static void both_ends_of_each_special_range_are_refused(void **state)
{
    (void)state;
    EACH(address, "0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 "
                  "127.0.0.0 127.255.255.255 169.254.0.0 169.254.255.255 172.16.0.0 "
                  "172.31.255.255 192.0.0.0 192.0.0.255 192.0.2.0 192.0.2.255 192.88.99.0 "
                  "192.88.99.255 192.168.0.0 192.168.255.255 198.18.0.0 198.19.255.255 "
                  "198.51.100.0 198.51.100.255 203.0.113.0 203.0.113.255 224.0.0.0 240.0.0.0 "
                  "255.255.255.255 :: ::1 100::1 1fff:ffff:: 2001:: 2001:1ff:ffff:: 2001:db8:: "
                  "2001:db8:ffff:: 3fff:: 3fff:fff:: 4000:: 5f00::1 fc00:: fdff::1 fe80::1 "
                  "fec0::1 ff02::1 ff0e::1")
    {
        if (allows(NULL, address))
            fail_msg("%s is allowed", address);
    }
}

static void ipv6_hides_no_private_ipv4(void **state)
{
    (void)state;
    EACH(address, "::ffff:127.0.0.1 ::ffff:10.0.0.1 ::127.0.0.1 ::ffff:0:10.0.0.1 "
                  "64:ff9b::10.0.0.1 64:ff9b::127.0.0.1 64:ff9b:1::11.0.0.1 2002:7f00:1:: "
                  "2001:0:b00:1::80ff:fffe")
    {
        if (allows(NULL, address))
            fail_msg("%s is allowed", address);
    }
}

static void their_public_neighbours_are_allowed(void **state)
{
    (void)state;
    EACH(address, "1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 "
                  "128.0.0.0 169.253.255.255 169.255.0.0 172.15.255.255 172.32.0.0 192.0.1.0 "
                  "192.0.3.0 192.167.255.255 192.169.0.0 198.17.255.255 198.20.0.0 "
                  "223.255.255.255 ::ffff:11.0.0.1 64:ff9b::11.0.0.1 2001:200:: 2001:db9:: 2003::")
    {
        if (!allows(NULL, address))
            fail_msg("%s is refused", address);
    }
}

static void a_range_allows_only_its_own(void **state)
{
    (void)state;
    assert_true(allows("10.1.0.0/17", "10.1.127.255"));
    assert_false(allows("10.1.0.0/17", "10.1.128.0"));
    assert_true(allows("10.1.0.0/17", "::ffff:10.1.0.1"));
    assert_false(allows("10.1.0.0/17", "64:ff9b::10.1.0.1"));
    assert_true(allows("127.0.0.1", "127.0.0.1"));
    assert_false(allows("127.0.0.1", "127.0.0.2"));
    assert_true(allows("fd00::/8", "fd12::1"));
    assert_true(allows("0.0.0.0/0", "10.0.0.1"));
    assert_false(allows("0.0.0.0/0", "::1"));
    assert_true(allows("::/0", "::1"));
    assert_false(allows("::/0", "127.0.0.1"));
}

static void malformed_ranges_are_refused(void **state)
{
    (void)state;
    struct address_range range;
    EACH(text, "/8 10/8 10.0.0.0/ 10.0.0.0/33 10.0.0.0/-8 10.0.0.0/8x 10.0.0.1/8 ::/129 "
               "::/4294967296 [::1] localhost 1111:2222:3333:4444:5555:6666:7777:8888:9999:0000/8")
    {
        if (address_range_parse(text, &range))
            fail_msg("%s is taken", text);
    }
}

static void a_socket_address_is_read_by_its_family(void **state)
{
    (void)state;
    struct in6_addr address;
    char text[INET6_ADDRSTRLEN];
    struct sockaddr_in ipv4 = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    struct sockaddr_in6 ipv6 = {AF_INET6, .sin6_addr = IN6ADDR_LOOPBACK_INIT};
    assert_true(address_of_socket((struct sockaddr *)&ipv4, &address));
    address_format(&address, text);
    assert_string_equal(text, "127.0.0.1");
    assert_true(address_of_socket((struct sockaddr *)&ipv6, &address));
    address_format(&address, text);
    assert_string_equal(text, "::1");
    assert_false(address_of_socket(&(struct sockaddr){.sa_family = AF_UNIX}, &address));
}

static void only_plain_methods_and_paths_are_valid(void **state)
{
    (void)state;
    assert_false(outbound_method_is_valid("") || outbound_method_is_valid("GET /x"));
    EACH(method, "CONNECT connect head GET\r\n")
    {
        assert_false(outbound_method_is_valid(method));
    }
    EACH(method, "GET PATCH M-SEARCH")
    {
        assert_true(outbound_method_is_valid(method));
    }
    assert_false(outbound_path_is_valid(""));
    EACH(path, "x @x http://x/ * .. //x /\\x /.. /../x /a/../.. /a\\..\\x /..;/x /.../..")
    {
        assert_false(outbound_path_is_valid(path));
    }
    EACH(path, "/ /. /a//b /... /..a /a.. /@x")
    {
        assert_true(outbound_path_is_valid(path));
    }
}

static void check_target(const char *base, const char *path, const char *query, const char *wanted)
{
    char *target = outbound_target(base, path, query);
    assert_string_equal(target, wanted);
    free(target);
}

static void a_target_is_the_base_and_then_escaped_text(void **state)
{
    (void)state;
    check_target("/", "/", NULL, "/");
    check_target("/", "/a", "", "/a?");
    check_target("/v1", "/", "a=%20&b", "/v1?a=%20&b");
    check_target("/v1/", "/", NULL, "/v1/");
    check_target("/v1/", "/a/", NULL, "/v1/a/");
    check_target("/v%31", "/%2e%2e/?#;\\\xff", NULL, "/v%31/%252e%252e/%3F%23%3B%5C%FF");
    check_target("/", "/ \r\n", " #\r\n", "/%20%0D%0A?%20%23%0D%0A");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(both_ends_of_each_special_range_are_refused),
        cmocka_unit_test(ipv6_hides_no_private_ipv4),
        cmocka_unit_test(their_public_neighbours_are_allowed),
        cmocka_unit_test(a_range_allows_only_its_own),
        cmocka_unit_test(malformed_ranges_are_refused),
        cmocka_unit_test(a_socket_address_is_read_by_its_family),
        cmocka_unit_test(only_plain_methods_and_paths_are_valid),
        cmocka_unit_test(a_target_is_the_base_and_then_escaped_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
