/* Every answer that the platform gives in a function's place. docs/http.md lists them. */
#pragma once

#include <errno.h>

enum http_failure {
    HTTP_NO_FAILURE,
    HTTP_BAD_REQUEST,
    HTTP_BAD_TARGET,
    HTTP_BAD_HEADER,
    HTTP_BAD_HOST,
    HTTP_BAD_FRAMING,
    HTTP_INCOMPLETE,
    HTTP_FILTERED,
    HTTP_NO_ROUTE,
    HTTP_SLOW_CLIENT,
    HTTP_BODY_TOO_LARGE,
    HTTP_TARGET_TOO_LONG,
    HTTP_BAD_EXPECTATION,
    HTTP_RATE_LIMITED,
    HTTP_HEAD_TOO_LARGE,
    HTTP_NO_TUNNELS,
    HTTP_UNKNOWN_CODING,
    HTTP_FUNCTION_FAILED,
    HTTP_OVERLOADED,
    HTTP_TIMED_OUT,
    HTTP_BAD_VERSION,
    /* Those of CloudEvents, in docs/events.md. */
    HTTP_EVENT_BAD_VERSION,
    HTTP_EVENT_NO_ID,
    HTTP_EVENT_NO_SOURCE,
    HTTP_EVENT_NO_TYPE,
    HTTP_EVENT_BAD_TIME,
    HTTP_EVENT_BAD_NAME,
    HTTP_EVENT_BAD_VALUE,
    HTTP_EVENT_BAD_JSON,
    HTTP_EVENT_BAD_DATA,
    HTTP_EVENT_BAD_TOPIC,
    HTTP_EVENT_UNAUTHORIZED,
    HTTP_EVENT_NOT_EXPORTED,
    HTTP_EVENT_BAD_METHOD,
    HTTP_EVENT_BAD_FORMAT,
    HTTP_EVENT_REFUSED,
};

#define HTTP_HANDLER_ERRNO (-EREMOTEIO) /* stands for HTTP_EVENT_REFUSED */

struct http_failure_text {
    int status;
    const char *token;  /* the value of HTTP_ERROR_HEADER */
    const char *line;   /* the body */
    const char *header; /* one more, with its line end, or NULL */
};

const struct http_failure_text *http_failure_text(enum http_failure failure);
/* For a call that ended with this -errno. */
enum http_failure http_failure_from_errno(int error);
