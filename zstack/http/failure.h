/* Every answer that the platform gives in a function's place. docs/http.md lists them. */
#pragma once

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
};

struct http_failure_text {
    int status;
    const char *token; /* the value of HTTP_ERROR_HEADER */
    const char *line;  /* the body */
};

const struct http_failure_text *http_failure_text(enum http_failure failure);
/* For a call that ended with this -errno. */
enum http_failure http_failure_from_errno(int error);
