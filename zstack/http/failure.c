#include "http/failure.h"

/* Few have a header. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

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
    [HTTP_EVENT_BAD_VERSION] =
        {400, "bad-event",
         "The event needs specversion 1.0, in ce-specversion or in JSON of type "
         "application/cloudevents+json.\n"},
    [HTTP_EVENT_NO_ID] = {400, "bad-event", "The event needs an id.\n"},
    [HTTP_EVENT_NO_SOURCE] = {400, "bad-event", "The event needs a source.\n"},
    [HTTP_EVENT_NO_TYPE] = {400, "bad-event", "The event needs a type.\n"},
    [HTTP_EVENT_BAD_TIME] = {400, "bad-event",
                             "The event's time must be like 2030-01-31T12:00:00Z.\n"},
    [HTTP_EVENT_BAD_NAME] =
        {400, "bad-event",
         "An attribute's name is repeated, or is not lower-case letters and digits.\n"},
    [HTTP_EVENT_BAD_VALUE] = {400, "bad-event",
                              "An attribute is not a boolean, an integer or UTF-8 without control "
                              "characters; in a header, write % as %25.\n"},
    [HTTP_EVENT_BAD_JSON] = {400, "bad-event", "The body is not one JSON object.\n"},
    [HTTP_EVENT_BAD_DATA] = {400, "bad-event",
                             "The event may have either data or valid data_base64.\n"},
    [HTTP_EVENT_BAD_TOPIC] =
        {400, "bad-topic",
         "The topic, from the path or the event's type, is too long or has a wildcard.\n"},
    [HTTP_EVENT_UNAUTHORIZED] = {401, "unauthorized",
                                 "Send Authorization: Bearer and the app's export.secret.\n",
                                 "WWW-Authenticate: Bearer\r\n"},
    [HTTP_EVENT_NOT_EXPORTED] = {403, "not-exported", "The topic is not in the app's export.in.\n"},
    [HTTP_EVENT_BAD_METHOD] = {405, "bad-method", "Events are sent with POST.\n",
                               "Allow: POST\r\n"},
    [HTTP_EVENT_BAD_FORMAT] =
        {415, "bad-format",
         "Send one event at a time, in binary mode or as application/cloudevents+json.\n"},
    [HTTP_EVENT_REFUSED] = {502, "handler-failed", "A handler of the event failed.\n"},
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
    case HTTP_HANDLER_ERRNO:
        return HTTP_EVENT_REFUSED;
    default:
        return HTTP_FUNCTION_FAILED;
    }
}
