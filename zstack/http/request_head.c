#include "http/request_head.h"

#include "abi/head.h"
#include "http/field.h"
#include "http/server.h"
#include "http/target.h"

bool request_head_append(struct request_head *head, const char *text, size_t size)
{
    if (size > sizeof(head->bytes) - head->size)
        return false;
    memcpy(head->bytes + head->size, text, size);
    head->size += size;
    return true;
}

/* Returns where the value now is, or NULL if the head is full. */
static const char *add_field(struct request_head *head, const char *name, const char *value)
{
    if (!request_head_append(head, name, strlen(name) + 1))
        return NULL;
    const char *copy = head->bytes + head->size;
    if (!request_head_append(head, value, strlen(value) + 1))
        return NULL;
    head->name_at = head->size;
    return copy;
}

void request_head_start(struct request_head *head, const char *method)
{
    memset(head, 0, offsetof(struct request_head, options));
    add_field(head, HEAD_METHOD, method);
}

enum http_failure request_head_end_target(struct request_head *head)
{
    static char text[SURE_MAX_HEAD + 1];
    *(char *)mempcpy(text, head->bytes + head->name_at, head->size - head->name_at) = 0;
    head->size = head->name_at;

    struct http_target target = {.path = "/"};
    bool whole_server = !strcmp(text, "*") && !strcmp(head->bytes + sizeof(HEAD_METHOD), "OPTIONS");
    if (!whole_server && !http_target_parse(text, &target))
        return HTTP_BAD_TARGET;
    if (!(head->path = add_field(head, HEAD_PATH, target.path)) ||
        (target.query && !add_field(head, HEAD_QUERY, target.query)) ||
        (target.host && !(head->host = add_field(head, "Host", target.host))))
        return HTTP_TARGET_TOO_LONG;
    return HTTP_NO_FAILURE;
}

enum http_failure request_head_end_name(struct request_head *head)
{
    head->value_at = head->size + 1;
    return request_head_append(head, "", 1) ? HTTP_NO_FAILURE : HTTP_HEAD_TOO_LARGE;
}

static bool note_options(struct request_head *head, const char *list)
{
    for (size_t size; *(list += strspn(list, ", \t")); list += size) {
        size = strcspn(list, ", \t");
        if (http_field_named(list, size) != HTTP_FIELD_OTHER)
            continue; /* its fate is settled: the usual keep-alive costs no second pass */
        if (size >= sizeof(head->options) - head->options_size)
            return false;
        *(char *)mempcpy(head->options + head->options_size, list, size) = 0;
        head->options_size += size + 1;
    }
    return true;
}

/* Notes what a header means to the gateway, and takes it out again unless the function gets it. */
static enum http_failure interpret(struct request_head *head, const struct head_field *field)
{
    enum http_field kind = http_field_named(field->name, field->name_size);
    bool keep = !http_field_is_local(kind);
    switch (kind) {
    case HTTP_FIELD_HOST:
        if (head->has_host_header || !http_host_is_valid(field->value))
            return HTTP_BAD_HOST;
        head->has_host_header = true;
        keep = !head->host;
        if (keep)
            head->host = field->value;
        break;
    case HTTP_FIELD_TRACE:
        head->has_trace_header = true;
        break;
    case HTTP_FIELD_EXPECT:
        if (strcasecmp(field->value, "100-continue") != 0)
            head->expects_other = true;
        else
            head->expects_continue = true;
        keep = false;
        break;
    case HTTP_FIELD_TRANSFER_ENCODING:
        head->coding = head->coding == CODING_NONE && !strcasecmp(field->value, "chunked")
                           ? CODING_CHUNKED
                           : CODING_OTHER;
        break;
    case HTTP_FIELD_CONNECTION:
        if (!note_options(head, field->value))
            return HTTP_HEAD_TOO_LARGE;
        break;
    default:
        break;
    }
    if (keep)
        head->name_at = head->size;
    else
        head->size = head->name_at;
    return HTTP_NO_FAILURE;
}

enum http_failure request_head_end_value(struct request_head *head)
{
    const char *name = head->bytes + head->name_at, *value = head->bytes + head->value_at;
    size_t size = head->size - head->value_at;
    while (size && (value[size - 1] == ' ' || value[size - 1] == '\t'))
        size--; /* llhttp has trimmed the front */
    head->size = head->value_at + size;
    if (!request_head_append(head, "", 1))
        return HTTP_HEAD_TOO_LARGE;
    /* llhttp lets an empty name through, and one with spaces. */
    struct head_field field = {name, value, value - name - 1, size};
    return head_is_header(&field) ? interpret(head, &field) : HTTP_BAD_HEADER;
}

static bool is_option(const struct request_head *head, const char *name)
{
    for (size_t at = 0; at < head->options_size; at += strlen(head->options + at) + 1)
        if (!strcasecmp(head->options + at, name))
            return name[0] != ':';
    return false;
}

void request_head_finish(struct request_head *head)
{
    if (head->options_size)
        request_head_drop(head, is_option);
}

void request_head_drop(struct request_head *head,
                       bool (*is_dropped)(const struct request_head *, const char *name))
{
    const char *cursor = head->bytes, *end = cursor + head->size;
    head->size = 0;
    for (struct head_field field; head_next(&cursor, end, &field);) {
        if (is_dropped(head, field.name))
            continue;
        memmove(head->bytes + head->size, field.name, cursor - field.name);
        head->size += cursor - field.name;
    }
}

bool request_head_add_client(struct request_head *head, const char *address)
{
    return !address || !*address || add_field(head, HEAD_CLIENT, address);
}

bool request_head_mark_tls(struct request_head *head)
{
    return add_field(head, HTTP_SCHEME_HEADER, "https");
}
