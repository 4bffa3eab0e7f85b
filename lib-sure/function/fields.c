/* A message's method, path, query and headers. */
#include "abi/head.h"
#include "function/library.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

static bool find(const char *head, size_t size, const char *name,
                 int (*compare)(const char *, const char *), struct head_field *field)
{
    for (const char *cursor = head; size && head_next(&cursor, head + size, field);)
        if (!compare(field->name, name))
            return true;
    return false;
}

static const char *received(const sure_msg *message, const char *name, const char *otherwise)
{
    struct head_field field;
    if (!message || !find(message->bytes, message->received_size, name, strcasecmp, &field))
        return otherwise;
    return field.value;
}

const char *sure_method(const sure_msg *message)
{
    return received(message, HEAD_METHOD, "POST");
}

const char *sure_path(const sure_msg *message)
{
    return received(message, HEAD_PATH, "/");
}

const char *sure_header(const sure_msg *message, const char *name)
{
    struct head_field field;
    if (!message || !name || name[0] == ':')
        return NULL;
    if (find(message->headers, message->headers_size, name, strcasecmp, &field))
        return field.value;
    return received(message, name, NULL);
}

int sure_set_header(sure_msg *message, const char *name, const char *value)
{
    if (!message || !name || !value)
        return -EINVAL;
    struct head_field new = {name, value, strlen(name), strlen(value)}, old;
    if (!head_is_header(&new))
        return -EINVAL;

    /* The new head is the old one without any field of this name, then the new field. */
    size_t before = message->headers_size, after = 0;
    if (find(message->headers, message->headers_size, name, strcasecmp, &old)) {
        before = old.name - message->headers;
        after = message->headers_size - (old.value + old.value_size + 1 - message->headers);
    }
    size_t size = before + after + new.name_size + new.value_size + 2;
    if (size > SURE_MAX_HEAD)
        return -EMSGSIZE;
    char *headers = message_memory(size), *end = headers;
    if (!headers)
        return -ENOMEM;
    if (message->headers) {
        end = mempcpy(end, message->headers, before);
        end = mempcpy(end, message->headers + message->headers_size - after, after);
    }
    end = mempcpy(end, name, new.name_size + 1);
    memcpy(end, value, new.value_size + 1);

    message_free_memory(message->headers, message->headers_size);
    message->headers = headers;
    message->headers_size = size;
    return 0;
}

static int hex_value(char digit)
{
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* Decodes up to one of `stops`. A bad escape stays as it is, and so does %00. */
static char *decode(const char **text, const char *stops, char *out)
{
    const char *in = *text;
    for (const char *end = in + strcspn(in, stops); in < end; in++) {
        bool escape =
            *in == '%' && isxdigit((unsigned char)in[1]) && isxdigit((unsigned char)in[2]);
        int byte = escape ? hex_value(in[1]) * 16 + hex_value(in[2]) : 0;
        *out++ = (char)(byte ? byte : *in == '+' ? ' ' : *in);
        in += byte ? 2 : 0;
    }
    *text = in;
    *out = 0;
    return out + 1;
}

static void decode_query(sure_msg *message, const char *text)
{
    /* At worst each byte is a '&' and makes two NULs. What is left over reads as empty fields. */
    size_t size = 2 * strlen(text) + 2;
    char *out = message->query = message_memory(size);
    if (!out)
        return;
    message->query_size = size;
    memset(out, 0, size);
    while (*text) {
        out = decode(&text, "=&", out);
        text += *text == '=';
        out = decode(&text, "&", out);
        text += *text == '&';
    }
}

const char *sure_query(const sure_msg *message, const char *name)
{
    const char *text = received(message, HEAD_QUERY, NULL);
    if (!text || !name || !*name)
        return NULL;
    if (!message->query)
        decode_query((sure_msg *)message, text);
    struct head_field field;
    return find(message->query, message->query_size, name, strcmp, &field) ? field.value : NULL;
}
