#include "http/field.h"

#include <strings.h>

#include "abi/trace.h"
#include "http/server.h"

#define SIZED(text) text, sizeof(text) - 1

static const struct {
    const char *name;
    size_t size;
    enum http_field field;
} known[] = {
    {SIZED("Host"), HTTP_FIELD_HOST},
    {SIZED("Content-Type"), HTTP_FIELD_CONTENT_TYPE},
    {SIZED("Content-Length"), HTTP_FIELD_CONTENT_LENGTH},
    {SIZED("Connection"), HTTP_FIELD_CONNECTION},
    {SIZED("Date"), HTTP_FIELD_DATE},
    {SIZED("Expect"), HTTP_FIELD_EXPECT},
    {SIZED(TRACE_PARENT_HEADER), HTTP_FIELD_TRACE},
    {SIZED(TRACE_STATE_HEADER), HTTP_FIELD_TRACE},
    {SIZED("Transfer-Encoding"), HTTP_FIELD_TRANSFER_ENCODING},
    {SIZED("Keep-Alive"), HTTP_FIELD_LOCAL},
    {SIZED("Proxy-Authenticate"), HTTP_FIELD_LOCAL},
    {SIZED("Proxy-Authorization"), HTTP_FIELD_LOCAL},
    {SIZED("Proxy-Connection"), HTTP_FIELD_LOCAL},
    {SIZED("TE"), HTTP_FIELD_LOCAL},
    {SIZED("Trailer"), HTTP_FIELD_LOCAL},
    {SIZED("Upgrade"), HTTP_FIELD_LOCAL},
    {SIZED(HTTP_ERROR_HEADER), HTTP_FIELD_LOCAL},
    {SIZED(HTTP_SCHEME_HEADER), HTTP_FIELD_LOCAL},
};

enum http_field http_field_named(const char *name, size_t size)
{
    for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++)
        if (known[i].size == size && !strncasecmp(known[i].name, name, size))
            return known[i].field;
    return HTTP_FIELD_OTHER;
}
