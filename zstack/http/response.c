#include "http/response.h"

#include <stdio.h>
#include <time.h>

#include "abi/bounds.h"
#include "abi/head.h"
#include "http/field.h"
#include "http/reason.h"
#include "http/server.h"

#define PLAIN_TEXT "Content-Type: text/plain; charset=utf-8\r\n"

/* A field is at least three bytes and gains two as a header. The rest is for our own lines. */
static char head[2 * SURE_MAX_HEAD];

/* Each put_ function writes at `out` and returns the new end. */

static char *put_number(char *out, size_t number)
{
    char digits[20], *end = digits + sizeof(digits), *first = end;
    do
        *--first = '0' + number % 10;
    while (number /= 10);
    return mempcpy(out, first, end - first);
}

static char *put_date(char *out)
{
    static char line[64];
    static size_t size;
    static time_t made;
    time_t now = time(NULL);
    struct tm parts;
    if (now != made && gmtime_r(&now, &parts)) {
        size = strftime(line, sizeof(line), "Date: %a, %d %b %Y %H:%M:%S GMT\r\n", &parts);
        made = now;
    }
    return mempcpy(out, line, size);
}

static char *put_status(char *out, int status)
{
    out = put_number(stpcpy(out, "HTTP/1.1 "), status);
    *out++ = ' ';
    out = stpcpy(out, http_reason(status));
    return put_date(stpcpy(out, "\r\n"));
}

static bool describes_content(int status)
{
    return status != 204 && status != 304;
}

static char *put_function_headers(char *out, const struct reply *reply)
{
    bool typed = false;
    const char *cursor = reply->head, *end = reply->head_size ? cursor + reply->head_size : cursor;
    for (struct head_field field; head_next(&cursor, end, &field);) {
        enum http_field kind = http_field_named(field.name, field.name_size);
        if (!head_is_header(&field) || http_field_is_local(kind) || kind == HTTP_FIELD_DATE ||
            kind == HTTP_FIELD_CONTENT_LENGTH)
            continue;
        typed |= kind == HTTP_FIELD_CONTENT_TYPE;
        out = stpcpy(mempcpy(out, field.name, field.name_size), ": ");
        out = stpcpy(mempcpy(out, field.value, field.value_size), "\r\n");
    }
    return typed || !describes_content(reply->status) ? out : stpcpy(out, PLAIN_TEXT);
}

bool http_response_has_body(int status, struct http_manner manner)
{
    return describes_content(status) && status != 205 && !manner.head_only;
}

/* An empty chunk would end the stream. */
static struct http_response with_body(char *out, const char *body, size_t size,
                                      struct http_manner manner)
{
    bool is_chunk = manner.streamed && !manner.version_1_0 && size;
    if (is_chunk)
        out += sprintf(out, "%zx\r\n", size);
    return (struct http_response){head, out - head, body, size, NULL, is_chunk ? "\r\n" : NULL};
}

/* Ends the head with the lines that frame the response. */
static struct http_response finish(char *out, int status, const char *body, size_t size,
                                   struct http_manner manner)
{
    if (status == 205)
        out = stpcpy(out, "Content-Length: 0\r\n");
    else if (describes_content(status) && !manner.streamed)
        out = stpcpy(put_number(stpcpy(out, "Content-Length: "), size), "\r\n");
    else if (describes_content(status) && !manner.version_1_0)
        out = stpcpy(out, "Transfer-Encoding: chunked\r\n");
    if (!manner.keep_alive)
        out = stpcpy(out, "Connection: close\r\n");
    else if (manner.version_1_0)
        out = stpcpy(out, "Connection: keep-alive\r\n");
    out = stpcpy(out, "\r\n");
    return with_body(out, body, http_response_has_body(status, manner) ? size : 0, manner);
}

static struct http_response to_failure(enum http_failure failure, uint64_t retry_after,
                                       struct http_manner manner)
{
    const struct http_failure_text *text = http_failure_text(failure);
    char *out = stpcpy(put_status(head, text->status), HTTP_ERROR_HEADER ": ");
    out = stpcpy(stpcpy(out, text->token), "\r\n" PLAIN_TEXT);
    if (text->header)
        out = stpcpy(out, text->header);
    if (retry_after) {
        size_t seconds = (retry_after - 1) / SURE_SECOND + 1;
        out = stpcpy(put_number(stpcpy(out, "Retry-After: "), seconds), "\r\n");
    }
    return finish(out, text->status, text->line, strlen(text->line), manner);
}

struct http_response http_response_to_failure(enum http_failure failure, struct http_manner manner)
{
    return to_failure(failure, 0, manner);
}

struct http_response http_response_to_reply(struct reply *reply, struct http_manner manner)
{
    if (reply->status < 0)
        return to_failure(http_failure_from_errno(reply->status), reply->retry_after, manner);
    if (reply->status < 200 || reply->status > 599 || reply->head_size > SURE_MAX_HEAD)
        return http_response_to_failure(HTTP_FUNCTION_FAILED, manner);
    char *out = put_function_headers(put_status(head, reply->status), reply);
    struct http_response response = finish(out, reply->status, reply->data, reply->size, manner);
    if (reply->pages.data)
        response.pages = &reply->pages;
    return response;
}

struct http_response http_response_part(struct reply *part, struct http_manner manner)
{
    if (!part)
        return (struct http_response){.head = head,
                                      .tail = manner.version_1_0 ? NULL : "0\r\n\r\n"};
    struct http_response response = with_body(head, part->data, part->size, manner);
    if (part->pages.data)
        response.pages = &part->pages;
    return response;
}

struct http_response http_response_continue(void)
{
    static const char text[] = "HTTP/1.1 100 Continue\r\n\r\n";
    return (struct http_response){.head = text, .head_size = sizeof(text) - 1};
}
