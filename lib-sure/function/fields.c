/* A message's method, path and headers. What was set on it hides what it came with. */
#include "abi/head.h"
#include "function/library.h"

#include <errno.h>
#include <strings.h>

static const char *find(const char *head, size_t size, const char *name)
{
    struct head_field field;
    for (const char *cursor = head; size && head_next(&cursor, head + size, &field);)
        if (!strcasecmp(field.name, name))
            return field.value;
    return NULL;
}

const char *message_received_field(const sure_msg *message, const char *name)
{
    return message ? find(message->bytes, message->received_size, name) : NULL;
}

const char *message_field(const sure_msg *message, const char *name)
{
    const char *value = message ? find(message->headers, message->headers_size, name) : NULL;
    return value ? value : message_received_field(message, name);
}

/* Copies the fields that were set, bar those named `dropped`. Without `out`, only measures them. */
static size_t copy_fields(const sure_msg *message, const char *dropped, char *out)
{
    size_t size = 0;
    struct head_field field;
    for (const char *cursor = message->headers;
         cursor && head_next(&cursor, message->headers + message->headers_size, &field);) {
        if (dropped && !strcasecmp(field.name, dropped))
            continue;
        if (out)
            memcpy(out + size, field.name, cursor - field.name);
        size += cursor - field.name;
    }
    return size;
}

/* The old fields go last, since `name` or `value` may lie among them. */
static int put_field(sure_msg *message, const char *name, const char *value, const char *dropped,
                     bool leads)
{
    size_t name_size = strlen(name) + 1, value_size = strlen(value) + 1;
    size_t size = copy_fields(message, dropped, NULL) + name_size + value_size;
    if (size > SURE_MAX_HEAD)
        return -EMSGSIZE;
    char *headers = message_memory(size);
    if (!headers)
        return -ENOMEM;
    size_t others =
        copy_fields(message, dropped, leads ? headers + name_size + value_size : headers);
    memcpy(mempcpy(leads ? headers : headers + others, name, name_size), value, value_size);

    message_free_memory(message->headers, message->headers_size);
    message->headers = headers;
    message->headers_size = size;
    return 0;
}

int message_set_field(sure_msg *message, const char *name, const char *value)
{
    return put_field(message, name, value, name, false);
}

int message_lead_with_field(sure_msg *message, const char *name, const char *value)
{
    return put_field(message, name, value, name, true);
}

static bool is_header(const char *name, const char *value)
{
    return name && value &&
           head_is_header(&(struct head_field){name, value, strlen(name), strlen(value)});
}

const char *sure_method(const sure_msg *message)
{
    const char *method = message_field(message, HEAD_METHOD);
    return method ? method : "POST";
}

int sure_set_method(sure_msg *message, const char *method)
{
    /* A method is a token, as a header's name is. */
    if (!message || !is_header(method, ""))
        return -EINVAL;
    return message_set_field(message, HEAD_METHOD, method);
}

const char *sure_path(const sure_msg *message)
{
    const char *path = message_field(message, HEAD_PATH);
    return path ? path : "/";
}

int sure_set_path(sure_msg *message, const char *path)
{
    if (!message || !path || path[0] != '/')
        return -EINVAL;
    return message_set_field(message, HEAD_PATH, path);
}

const char *sure_client(const sure_msg *message)
{
    return message_received_field(message, HEAD_CLIENT);
}

const char *sure_header(const sure_msg *message, const char *name)
{
    return name && name[0] != ':' ? message_field(message, name) : NULL;
}

/* Counts *n down over the headers of a head, bar those that `hider` has set. */
static bool find_nth(const char *head, size_t size, const sure_msg *hider, size_t *n,
                     struct head_field *field)
{
    for (const char *cursor = head; size && head_next(&cursor, head + size, field);) {
        bool hidden = hider && find(hider->headers, hider->headers_size, field->name);
        if (field->name[0] != ':' && !hidden && !(*n)--)
            return true;
    }
    return false;
}

const char *sure_header_at(const sure_msg *message, size_t n, const char **value)
{
    struct head_field field;
    bool found =
        message && (find_nth(message->bytes, message->received_size, message, &n, &field) ||
                    find_nth(message->headers, message->headers_size, NULL, &n, &field));
    if (value)
        *value = found ? field.value : NULL;
    return found ? field.name : NULL;
}

int sure_set_header(sure_msg *message, const char *name, const char *value)
{
    return message && is_header(name, value) ? message_set_field(message, name, value) : -EINVAL;
}

int sure_add_header(sure_msg *message, const char *name, const char *value)
{
    return message && is_header(name, value) ? put_field(message, name, value, NULL, false)
                                             : -EINVAL;
}
