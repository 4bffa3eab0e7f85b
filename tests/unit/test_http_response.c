#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "abi/bounds.h"
#include "http/response.h"

#define PLAIN "Content-Type: text/plain; charset=utf-8\r\n"

/* The whole response as a string, less its Date. */
static const char *render(struct reply reply)
{
    static char text[3 * SURE_MAX_HEAD];
    reply.data = "body";
    reply.size = 4;
    struct http_response response =
        http_response_to_reply(&reply, (struct http_manner){.keep_alive = true});
    char *end = mempcpy(text, response.head, response.head_size);
    *(char *)mempcpy(end, response.body, response.body_size) = 0;
    char *date = strstr(text, "Date: "),
         *after = date + strlen("Date: Thu, 01 Jan 1970 00:00:00 GMT\r\n");
    memmove(date, after, strlen(after) + 1);
    return text;
}

static void a_hostile_head_cannot_shape_the_response(void **state)
{
    (void)state;
    static const char head[] = "content-length\0"
                               "9\0Transfer-Encoding\0chunked\0Connection\0close\0"
                               "SURE-ERROR\0timeout\0Date\0never\0Upgrade\0h2c\0:path\0/\0\0empty\0"
                               "A\0b\r\nC: d\0Sure-Error \0x\0A\r\nB\0c\0Good\0one\0Good\0two\0"
                               "Cut\0short";
    assert_string_equal(
        render((struct reply){.status = 200, .head = head, .head_size = sizeof(head) - 1}),
        "HTTP/1.1 200 OK\r\nGood: one\r\nGood: two\r\n" PLAIN "Content-Length: 4\r\n\r\nbody");
}

static void the_head_that_grows_most_still_fits(void **state)
{
    (void)state;
    static char head[SURE_MAX_HEAD];
    for (size_t i = 0; i < sizeof(head); i += 3)
        head[i] = 'a';
    const char *text =
        render((struct reply){.status = 599, .head = head, .head_size = sizeof(head)});
    assert_true(strlen(text) > sizeof(head) / 3 * strlen("a: \r\n"));
}

static void some_statuses_have_no_body(void **state)
{
    (void)state;
    assert_string_equal(render((struct reply){.status = 204}), "HTTP/1.1 204 No Content\r\n\r\n");
    assert_string_equal(render((struct reply){.status = 304}), "HTTP/1.1 304 Not Modified\r\n\r\n");
    assert_string_equal(render((struct reply){.status = 205}),
                        "HTTP/1.1 205 Reset Content\r\n" PLAIN "Content-Length: 0\r\n\r\n");
}

static void failures_are_marked_as_the_platforms(void **state)
{
    (void)state;
    const int cases[][2] = {{-ENOENT, 404}, {-EMSGSIZE, 413},  {-EAGAIN, 429}, {-ECONNRESET, 502},
                            {-EBUSY, 503},  {-ETIMEDOUT, 504}, {-ELOOP, 502},  {0, 502},
                            {101, 502},     {600, 502}};
    for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
        const char *text = render((struct reply){.status = cases[i][0]});
        char start[32];
        assert_memory_equal(text, start,
                            snprintf(start, sizeof(start), "HTTP/1.1 %d ", cases[i][1]));
        assert_non_null(strstr(text, "\r\nSure-Error: "));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_hostile_head_cannot_shape_the_response),
        cmocka_unit_test(the_head_that_grows_most_still_fits),
        cmocka_unit_test(some_statuses_have_no_body),
        cmocka_unit_test(failures_are_marked_as_the_platforms),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
