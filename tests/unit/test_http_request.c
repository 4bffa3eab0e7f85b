#include "fake_body.h"

#include <stdio.h>
#include <sys/param.h>

#include "abi/head.h"
#include "http/request.h"

#define POST "POST / HTTP/1.1\r\nHost: a\r\n"
#define CHUNKED POST "Transfer-Encoding: chunked\r\n\r\n"

static struct service service = {.max_body = SURE_MIB};

/* A request, and what its function gets, with '|' for each NUL of the head. */
static const struct {
    const char *text, *head, *body;
} good[] = {
    {"GET / HTTP/1.0\r\n\r\n", ":method|GET|:path|/|", ""},
    {"\r\nGET /a%20b/%2e%2E/c/.?x=%zz?y HTTP/1.1\r\nHost: a\r\nA: \t b c \t\r\nB:\r\nA: 2\r\n\r\n",
     ":method|GET|:path|/c/|:query|x=%zz?y|Host|a|A|b c|B||A|2|", ""},
    {"GET /../a//b/../.../%252e%2fc? HTTP/1.0\r\n\r\n", ":method|GET|:path|/a//.../%2e/c|:query||",
     ""},
    {"GET HTTP://b:1?q HTTP/1.1\r\nHost: a\r\n\r\n", ":method|GET|:path|/|:query|q|Host|b:1|", ""},
    {"GET /\xc3\xa9 HTTP/1.0\r\n\r\n", ":method|GET|:path|/\xc3\xa9|", ""},
    {"OPTIONS * HTTP/1.1\r\nHost:\r\n\r\n", ":method|OPTIONS|:path|/|Host||", ""},
    {POST "X: 1\r\nConnection: upgrade, x,:path , Host\r\nUpgrade: h2c\r\nsure-error: no\r\n"
          "TE: trailers\r\nExpect: 100-Continue\r\nContent-Length: 2\r\n\r\n\n\r",
     ":method|POST|:path|/|Host|a|Content-Length|2|", "\n\r"},
    {CHUNKED "1;a=\"b\"\r\n \r\n0A\r\n0123456789\r\n0\r\nHost: b\r\nLate: 1\r\n\r\n",
     ":method|POST|:path|/|Host|a|", " 0123456789"},
};

static const struct {
    const char *text;
    enum http_failure failure;
} bad[] = {
    {"\x16\x03\x01", HTTP_BAD_REQUEST},
    {"GET / HTTP/1.1\nHost: a\n\n", HTTP_BAD_REQUEST},
    {"GET /\r\n", HTTP_BAD_VERSION},
    {"PRI * HTTP/2.0\r\n", HTTP_BAD_VERSION},
    {"CONNECT a:1 HTTP/1.1\r\n", HTTP_NO_TUNNELS},
    {"GET * HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET /%00 HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET /%4?1 HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET /a\tb HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET /?a#b HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET ftp://a/ HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET http:///a HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET http://a@b/ HTTP/1.1\r\n", HTTP_BAD_TARGET},
    {"GET http://a/ HTTP/1.1\r\n\r\n", HTTP_BAD_HOST},
    {"GET / HTTP/1.1\r\nHost: a/b\r\n\r\n", HTTP_BAD_HOST},
    {POST "host: a\r\n\r\n", HTTP_BAD_HOST},
    {POST ":path: /a\r\n\r\n", HTTP_BAD_HEADER},
    {POST "A B: c\r\n\r\n", HTTP_BAD_HEADER},
    {POST "A: b\r\n c\r\n\r\n", HTTP_BAD_HEADER},
    {POST "A:\rxContent-Length: 1\r\n\r\n", HTTP_BAD_HEADER},
    {POST "\rX", HTTP_BAD_HEADER},
    {POST "\n", HTTP_BAD_HEADER},
    {POST "Content-Length : 1\r\n\r\n", HTTP_BAD_HEADER},
    {POST "Content-Length: +1\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Content-Length:\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Content-Length: 1\r\nContent-Length: 1\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Content-Length: 18446744073709551616\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Content-Length: 1\r\nTransfer-Encoding:\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Transfer-Encoding: xchunked\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Transfer-Encoding: chunked, gzip\r\n\r\n", HTTP_BAD_FRAMING},
    {POST "Transfer-Encoding: gzip, chunked\r\n\r\n", HTTP_UNKNOWN_CODING},
    {"POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n", HTTP_BAD_FRAMING},
    {CHUNKED "1\r\naXX0\r\n\r\n", HTTP_BAD_FRAMING},
    {CHUNKED "1\r\n\r\n0\r\n\r\n", HTTP_BAD_FRAMING},
    {CHUNKED "1\rXa\r\n", HTTP_BAD_FRAMING},
    {CHUNKED "1;a\nb\r\n", HTTP_BAD_FRAMING},
    {CHUNKED "0\r\n\rX", HTTP_BAD_FRAMING},
    {CHUNKED "1\r\na\r\nffffffffffffffff\r\n", HTTP_BODY_TOO_LARGE},
    {CHUNKED "1\r\na\r\n100000\r\n", HTTP_BODY_TOO_LARGE},
    {POST "Content-Length: 1048577\r\n\r\n", HTTP_BODY_TOO_LARGE},
    {POST "Expect: more\r\n\r\n", HTTP_BAD_EXPECTATION},
};

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

/* Feeds `step` bytes at a time, each piece from a block of its own that is then freed. */
static struct http_request *feed(const char *text, size_t size, size_t step, size_t *taken)
{
    struct http_request *request = http_request_new(HTTP_PUBLIC, NULL);
    size_t at = 0;
    while (at < size && !request->failure && request->stage != HTTP_STAGE_COMPLETE) {
        size_t piece_size = MIN(step, size - at);
        char *piece = memcpy(malloc(piece_size), text + at, piece_size);
        at += http_request_feed(request, piece, piece_size);
        free(piece);
    }
    if (taken)
        *taken = at;
    return request;
}

static void good_requests_read_alike_in_pieces_of_any_size(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(good); i++) {
        char text[512], head[512] = "";
        size_t size = snprintf(text, sizeof(text), "%sGET /next", good[i].text), taken;
        for (size_t step = 1; step <= size; step++) {
            struct http_request *request = feed(text, size, step, &taken);
            struct exchange *exchange = &request->exchange;
            for (size_t at = 0; at < exchange->head_size; at++)
                head[at] = exchange->head[at] ? exchange->head[at] : '|';
            assert_string_equal(head, good[i].head);
            assert_int_equal(request->stage, HTTP_STAGE_COMPLETE);
            assert_int_equal(taken, strlen(good[i].text));
            assert_int_equal(exchange->body.size, strlen(good[i].body));
            assert_memory_equal(exchange->body.data, good[i].body, exchange->body.size);
            http_request_free(request);
        }
    }
}

static void assert_fails(const char *text, size_t step, enum http_failure failure)
{
    struct http_request *request = feed(text, strlen(text), step, NULL);
    if (request->failure != failure)
        fail_msg("failure %d, not %d, for %.200s", request->failure, failure, text);
    assert_false(request->manner.keep_alive);
    http_request_free(request);
}

static void bad_requests_fail_alike_in_pieces_of_any_size(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT(bad); i++)
        for (size_t step = 1; step <= strlen(bad[i].text); step++)
            assert_fails(bad[i].text, step, bad[i].failure);
}

static void assert_endless_fails(const char *start, const char *filler, enum http_failure failure)
{
    static char text[4 * SURE_MAX_HEAD];
    for (char *end = stpcpy(text, start); end < text + 3 * SURE_MAX_HEAD;)
        end = stpcpy(end, filler);
    assert_fails(text, 1000, failure);
}

static void nothing_goes_on_for_ever(void **state)
{
    (void)state;
    assert_endless_fails("", "\r\n", HTTP_BAD_REQUEST);
    assert_endless_fails("GET /", "a", HTTP_TARGET_TOO_LONG);
    assert_endless_fails("GET ", " ", HTTP_TARGET_TOO_LONG);
    assert_endless_fails(POST, "a", HTTP_HEAD_TOO_LARGE);
    assert_endless_fails(POST, "a:\r\n", HTTP_HEAD_TOO_LARGE);
    assert_endless_fails(POST "A:", " ", HTTP_HEAD_TOO_LARGE);
    assert_endless_fails(POST, "TE: a\r\n", HTTP_HEAD_TOO_LARGE);
    assert_endless_fails(POST, "Connection: a\r\n", HTTP_HEAD_TOO_LARGE);
    assert_endless_fails(CHUNKED, "0", HTTP_BAD_FRAMING);
    assert_endless_fails(CHUNKED "1;", "a", HTTP_BAD_FRAMING);
    assert_endless_fails(CHUNKED "0\r\n", "a: b\r\n", HTTP_BAD_FRAMING);
}

static void a_head_may_fill_its_limit_exactly(void **state)
{
    (void)state;
    static char text[2 * SURE_MAX_HEAD];
    int fits = SURE_MAX_HEAD - sizeof(":method|POST|:path|/|Host|a|A|");
    struct http_request *request =
        feed(text, sprintf(text, POST "A: %0*d\r\n\r\n", fits, 0), 999, NULL);
    assert_int_equal(request->exchange.head_size, SURE_MAX_HEAD);
    http_request_free(request);
    sprintf(text, POST "A: %0*d\r\n\r\n", fits + 1, 0);
    assert_fails(text, 999, HTTP_HEAD_TOO_LARGE);
}

static void a_large_body_gets_room_only_once_part_of_it_has_come(void **state)
{
    (void)state;
    static char start[64 * SURE_KIB];
    const char *text = POST "Content-Length: 1048576\r\n\r\n";
    struct http_request *request = feed(text, strlen(text), 999, NULL);
    size_t size = 0;
    assert_null(http_request_room(request, &size));
    assert_int_equal(request->exchange.body.capacity, 0);
    http_request_feed(request, start, sizeof(start));
    for (char *room; (room = http_request_room(request, &size));)
        assert_int_equal(http_request_feed(request, memset(room, 'x', size), size), size);
    assert_int_equal(request->stage, HTTP_STAGE_COMPLETE);
    assert_int_equal(request->exchange.body.data[SURE_MIB - 1], 'x');
    http_request_free(request);
}

static void no_room_for_a_body_is_overload(void **state)
{
    (void)state;
    service.is_full = true;
    assert_fails(POST "Content-Length: 1\r\n\r\na", 999, HTTP_OVERLOADED);
    service.is_full = false;
}

static void assert_well_formed(const struct exchange *exchange)
{
    const char *cursor = exchange->head, *end = cursor + exchange->head_size;
    struct head_field field = {"", "", 0, 0};
    assert_true(head_next(&cursor, end, &field) && !strcmp(field.name, HEAD_METHOD));
    assert_true(head_next(&cursor, end, &field) && !strcmp(field.name, HEAD_PATH));
    assert_true(field.value[0] == '/' && !strstr(field.value, "/../"));
    for (bool first = true; head_next(&cursor, end, &field); first = false)
        assert_true(head_is_header(&field) || (first && !strcmp(field.name, HEAD_QUERY)));
    assert_ptr_equal(cursor, end);
}

static void damaged_requests_fail_or_give_a_well_formed_head(void **state)
{
    (void)state;
    static const char likely[] = "\r\n\t :;%/.?0";
    srandom(1);
    for (int round = 0; round < 50000; round++) {
        char text[512];
        size_t size = stpcpy(text, good[round % COUNT(good)].text) - text;
        for (int changes = 1 + random() % 3; changes--;)
            text[random() % size] = random() % 2 ? likely[random() % sizeof(likely)] : random();
        struct http_request *whole = feed(text, size, size, NULL);
        struct http_request *split = feed(text, size, 1 + random() % 9, NULL);
        assert_int_equal(whole->failure, split->failure);
        assert_int_equal(whole->stage, split->stage);
        if (whole->stage == HTTP_STAGE_COMPLETE)
            assert_well_formed(&whole->exchange);
        http_request_free(whole);
        http_request_free(split);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(good_requests_read_alike_in_pieces_of_any_size),
        cmocka_unit_test(bad_requests_fail_alike_in_pieces_of_any_size),
        cmocka_unit_test(nothing_goes_on_for_ever),
        cmocka_unit_test(a_head_may_fill_its_limit_exactly),
        cmocka_unit_test(a_large_body_gets_room_only_once_part_of_it_has_come),
        cmocka_unit_test(no_room_for_a_body_is_overload),
        cmocka_unit_test(damaged_requests_fail_or_give_a_well_formed_head),
    };
    routes_set_default("app");
    return routes_stage_function("main", "/", &service) || routes_commit("app") ||
           cmocka_run_group_tests(tests, NULL, NULL);
}
