/* JSON data keeps its own bytes both ways: printing it anew would round its numbers. */
#include "events/cloudevent.h"

#include <openssl/evp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ANY_JSON (JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL)
#define JSON_SUFFIX "+json"

struct scan {
    const char *at, *end;
    json_t *data, *base64;
    const char *data_text;
    size_t data_text_size;
};

static bool holds_json(const char *type)
{
    size_t size = type ? strcspn(type, "; \t") : 0, suffix = strlen(JSON_SUFFIX);
    return !type || (size > suffix && (!strncasecmp(type + size - suffix, JSON_SUFFIX, suffix) ||
                                       !strncasecmp(type + size - suffix, "/json", suffix)));
}

static void skip_space(struct scan *scan)
{
    while (scan->at < scan->end && *scan->at && strchr(" \t\r\n", *scan->at))
        scan->at++;
}

static bool take(struct scan *scan, char mark)
{
    skip_space(scan);
    if (scan->at == scan->end || *scan->at != mark)
        return false;
    scan->at++;
    skip_space(scan);
    return true;
}

static json_t *take_value(struct scan *scan)
{
    json_error_t end;
    json_t *value =
        json_loadb(scan->at, scan->end - scan->at, ANY_JSON | JSON_DISABLE_EOF_CHECK, &end);
    if (value)
        scan->at += end.position;
    return value;
}

/* NULL unless it is a string without a NUL. */
static const char *text_of(const json_t *value)
{
    const char *text = json_string_value(value);
    return text && strlen(text) == json_string_length(value) ? text : NULL;
}

static enum http_failure add_attribute(json_t *attributes, const char *name, const json_t *value)
{
    char digits[sizeof "-2147483648"];
    const char *text = text_of(value);
    double number = json_number_value(value);
    if (json_is_boolean(value)) {
        text = json_is_true(value) ? "true" : "false";
    } else if (json_is_number(value) && number >= INT32_MIN && number <= INT32_MAX &&
               number == (int32_t)number) {
        snprintf(digits, sizeof digits, "%d", (int32_t)number);
        text = digits;
    }
    return text ? cloudevent_add(attributes, name, text) : HTTP_EVENT_BAD_VALUE;
}

static enum http_failure add_member(struct scan *scan, json_t *attributes, const char *name,
                                    json_t *value, const char *text)
{
    bool is_data = !strcmp(name, "data");
    if (json_is_null(value))
        return HTTP_NO_FAILURE;
    if (!is_data && strcmp(name, "data_base64") != 0)
        return add_attribute(attributes, name, value);
    if (scan->data || scan->base64)
        return HTTP_EVENT_BAD_DATA;
    *(is_data ? &scan->data : &scan->base64) = json_incref(value);
    scan->data_text = text;
    scan->data_text_size = scan->at - text;
    return HTTP_NO_FAILURE;
}

static enum http_failure take_object(struct scan *scan, json_t *attributes)
{
    if (!take(scan, '{'))
        return HTTP_EVENT_BAD_JSON;
    enum http_failure failure = HTTP_NO_FAILURE;
    for (bool is_first = true; !failure && !take(scan, '}'); is_first = false) {
        json_t *name = is_first || take(scan, ',') ? take_value(scan) : NULL;
        const char *text = text_of(name) && take(scan, ':') ? scan->at : NULL;
        json_t *value = text ? take_value(scan) : NULL;
        failure =
            value ? add_member(scan, attributes, text_of(name), value, text) : HTTP_EVENT_BAD_JSON;
        json_decref(name);
        json_decref(value);
    }
    return failure ? failure : scan->at < scan->end ? HTTP_EVENT_BAD_JSON : HTTP_NO_FAILURE;
}

/* OpenSSL would take padding anywhere, and counts it as zeros. */
static bool decode(const json_t *base64, char *out, size_t *size)
{
    const char *text = text_of(base64);
    if (!text)
        return false;
    size_t digits = strcspn(text, "= \t\r\n"), padding = strspn(text + digits, "=");
    if (text[digits + padding] || padding > 2)
        return false;
    int count = EVP_DecodeBlock((uint8_t *)out, (const uint8_t *)text, (int)(digits + padding));
    *size = digits * 3 / 4;
    return count >= 0 && (size_t)count == *size + padding;
}

static enum http_failure take_data(const struct scan *scan, json_t *attributes, char *out,
                                   size_t *size)
{
    const char *type = cloudevent_get(attributes, CLOUDEVENT_DATA_TYPE);
    *size = 0;
    if (scan->base64)
        return decode(scan->base64, out, size) ? HTTP_NO_FAILURE : HTTP_EVENT_BAD_DATA;
    if (!scan->data)
        return HTTP_NO_FAILURE;
    if (json_is_string(scan->data) && !holds_json(type))
        memcpy(out, json_string_value(scan->data), *size = json_string_length(scan->data));
    else
        memmove(out, scan->data_text, *size = scan->data_text_size);
    return type ? HTTP_NO_FAILURE
                : cloudevent_add(attributes, CLOUDEVENT_DATA_TYPE, "application/json");
}

enum http_failure cloudevent_parse(char *text, size_t *size, json_t *attributes)
{
    if (!*size)
        return HTTP_EVENT_BAD_JSON;
    struct scan scan = {.at = text, .end = text + *size};
    enum http_failure failure = take_object(&scan, attributes);
    if (!failure)
        failure = take_data(&scan, attributes, text, size);
    json_decref(scan.data);
    json_decref(scan.base64);
    return failure;
}

static char *print_with_json(const json_t *attributes, const char *data)
{
    char *object = json_dumps(attributes, JSON_COMPACT), *text = NULL;
    if (object && asprintf(&text, "%.*s,\"data\":%s}", (int)strlen(object) - 1, object, data) < 0)
        text = NULL;
    free(object);
    return text;
}

static bool add_base64(json_t *attributes, const char *data, size_t size)
{
    char *text = malloc((size + 2) / 3 * 4 + 1);
    if (!text)
        return false;
    EVP_EncodeBlock((uint8_t *)text, (const uint8_t *)data, (int)size);
    bool ok = !json_object_set_new(attributes, "data_base64", json_string_nocheck(text));
    free(text);
    return ok;
}

static bool is_json(const char *data, size_t size)
{
    json_t *value = memchr(data, 0, size) ? NULL : json_loadb(data, size, ANY_JSON, NULL);
    bool is_valid = value;
    json_decref(value);
    return is_valid;
}

char *cloudevent_print(json_t *attributes, const char *data, size_t size)
{
    if (!size)
        return json_dumps(attributes, JSON_COMPACT);
    char *copy = malloc(size + 1), *text = NULL;
    if (!copy)
        return NULL;
    *(char *)mempcpy(copy, data, size) = 0;
    const char *type = cloudevent_get(attributes, CLOUDEVENT_DATA_TYPE);
    bool is_text = !holds_json(type) && !strncasecmp(type, "text/", strlen("text/"));
    if (holds_json(type) && is_json(copy, size))
        text = print_with_json(attributes, copy);
    else if ((is_text && !json_object_set_new(attributes, "data", json_stringn(copy, size))) ||
             add_base64(attributes, copy, size))
        text = json_dumps(attributes, JSON_COMPACT);
    free(copy);
    return text;
}
