/*
 * A message's head: its method, path, query and headers, as pairs of NUL-terminated strings,
 * "name\0value\0name\0value\0". A name that starts with ':' is not an HTTP header. Whoever reads a
 * head from another party works on a private copy and assumes nothing about its bytes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define HEAD_METHOD ":method"
#define HEAD_PATH ":path"     /* decoded */
#define HEAD_QUERY ":query"   /* as sent, without the '?'; absent if there was none */
#define HEAD_CLIENT ":client" /* the IP address that an HTTP request came from */

struct head_field {
    const char *name, *value;
    size_t name_size, value_size;
};

/* Whether the first field has this name. */
static inline bool head_starts_with(const char *head, size_t size, const char *name)
{
    for (size_t i = 0; i + 1 < size && head[i] == name[i]; i++)
        if (!name[i])
            return true;
    return false;
}

/* Reads the field at *cursor and moves past it. False at the end, or at a field cut short. */
static inline bool head_next(const char **cursor, const char *end, struct head_field *field)
{
    const char *name = *cursor;
    const char *name_end = name < end ? memchr(name, 0, end - name) : NULL;
    const char *value_end = name_end ? memchr(name_end + 1, 0, end - name_end - 1) : NULL;
    if (!value_end)
        return false;
    *field = (struct head_field){name, name_end + 1, name_end - name, value_end - name_end - 1};
    *cursor = value_end + 1;
    return true;
}

/* Whether a field may go out as an HTTP header (RFC 9110, 5.1 and 5.5). */
static inline bool head_is_header(const struct head_field *field)
{
    for (size_t i = 0; i < field->name_size; i++) {
        unsigned char c = field->name[i];
        bool letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
        if (!letter && c != '-' && !(c >= '0' && c <= '9') && !strchr("!#$%&'*+.^_`|~", c))
            return false;
    }
    for (size_t i = 0; i < field->value_size; i++) {
        unsigned char c = field->value[i];
        if ((c < ' ' && c != '\t') || c == 0x7f)
            return false;
    }
    return field->name_size > 0;
}
