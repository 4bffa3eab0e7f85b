/* The header names that mean something to the gateway. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum http_field {
    HTTP_FIELD_OTHER,
    HTTP_FIELD_CONTENT_LENGTH,
    HTTP_FIELD_CONTENT_TYPE,
    HTTP_FIELD_DATE,
    HTTP_FIELD_EXPECT,
    HTTP_FIELD_HOST,
    HTTP_FIELD_TRACE,
    /* From here on they never cross the gateway, in either direction. */
    HTTP_FIELD_LOCAL,
    HTTP_FIELD_CONNECTION,
    HTTP_FIELD_TRANSFER_ENCODING,
};

enum http_field http_field_named(const char *name, size_t size);

static inline bool http_field_is_local(enum http_field field)
{
    return field >= HTTP_FIELD_LOCAL;
}
