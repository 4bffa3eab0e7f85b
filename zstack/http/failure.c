#include "http/failure.h"

#include <errno.h>

static const struct http_failure_text texts[] = {
    [HTTP_BAD_REQUEST] = {400, "bad-request", "The request is not well-formed HTTP.\n"},
    [HTTP_BAD_TARGET] = {400, "bad-target", "The URL is malformed, or holds a NUL.\n"},
    [HTTP_BAD_HEADER] = {400, "bad-header", "A header is malformed.\n"},
    [HTTP_BAD_HOST] = {400, "bad-host", "The request needs exactly one valid Host header.\n"},
    [HTTP_BAD_FRAMING] = {400, "bad-framing", "The body's length or chunks are malformed.\n"},
    [HTTP_INCOMPLETE] = {400, "incomplete", "The client stopped before the request's end.\n"},
    [HTTP_FILTERED] = {403, "filtered", "A filter refused the request or its reply.\n"},
    [HTTP_NO_ROUTE] = {404, "no-route", "No function serves this host and path.\n"},
    [HTTP_SLOW_CLIENT] = {408, "slow-client", "The request took too long to arrive.\n"},
    [HTTP_BODY_TOO_LARGE] = {413, "body-too-large", "The body is over the function's max_body.\n"},
    [HTTP_TARGET_TOO_LONG] = {414, "target-too-long", "The URL is too long.\n"},
    [HTTP_BAD_EXPECTATION] = {417, "bad-expectation", "Expect may only be 100-continue.\n"},
    [HTTP_RATE_LIMITED] = {429, "rate-limited", "The function's rate limit was reached.\n"},
    [HTTP_HEAD_TOO_LARGE] = {431, "head-too-large", "The headers are too large.\n"},
    [HTTP_NO_TUNNELS] = {501, "no-tunnels", "CONNECT is not supported.\n"},
    [HTTP_UNKNOWN_CODING] = {501, "unknown-coding", "Transfer-Encoding may only be chunked.\n"},
    [HTTP_FUNCTION_FAILED] = {502, "function-failed", "The function crashed or did not start.\n"},
    [HTTP_OVERLOADED] = {503, "overloaded", "There is no room for this request now.\n"},
    [HTTP_TIMED_OUT] = {504, "timeout", "The function did not answer within its timeout.\n"},
    [HTTP_BAD_VERSION] = {505, "bad-version", "Only HTTP/1.1 and HTTP/1.0 are supported.\n"},
};

const struct http_failure_text *http_failure_text(enum http_failure failure)
{
    return &texts[failure];
}

enum http_failure http_failure_from_errno(int error)
{
    switch (error) {
    case -ENOENT:
        return HTTP_NO_ROUTE;
    case -EPERM:
        return HTTP_FILTERED;
    case -EMSGSIZE:
        return HTTP_BODY_TOO_LARGE;
    case -EAGAIN:
        return HTTP_RATE_LIMITED;
    case -EBUSY:
        return HTTP_OVERLOADED;
    case -ETIMEDOUT:
        return HTTP_TIMED_OUT;
    default:
        return HTTP_FUNCTION_FAILED;
    }
}
