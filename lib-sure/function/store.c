/* The store's calls. Each is a sure_call, so this file needs nothing but sure.h. */
#include "abi/store.h"
#include "sure.h"

#include <errno.h>
#include <string.h>

struct bytes {
    const void *data;
    size_t size;
};

static const struct bytes nothing = {"", 0};

static struct bytes text(const char *string)
{
    return string ? (struct bytes){string, strlen(string)} : nothing;
}

static struct bytes body(const sure_msg *message)
{
    return message ? (struct bytes){sure_data((sure_msg *)message), sure_size(message)} : nothing;
}

static char *put_bytes(char *at, struct bytes bytes)
{
    memcpy(at, bytes.data, bytes.size);
    return at + bytes.size;
}

static int encode(struct store_header header, struct bytes key, struct bytes operand,
                  struct bytes value, sure_msg **request)
{
    if (key.size > STORE_MAX_KEY)
        return -ENAMETOOLONG;
    if (operand.size > STORE_MAX_VALUE || value.size > STORE_MAX_VALUE)
        return -EMSGSIZE;
    header.key_size = key.size;
    header.operand_size = operand.size;
    *request = sure_alloc(sizeof header + key.size + operand.size + value.size);
    if (!*request)
        return -ENOMEM;
    char *at = put_bytes(sure_data(*request), (struct bytes){&header, sizeof header});
    put_bytes(put_bytes(put_bytes(at, key), operand), value);
    return 0;
}

/* Gives `value` away. */
static int call_store(struct store_header header, const char *key, struct bytes operand,
                      sure_msg *value, sure_msg **result)
{
    if (result)
        *result = NULL;
    sure_msg *request = NULL, *reply;
    int error = encode(header, text(key), operand, body(value), &request);
    sure_free(value);
    if (!error)
        error = sure_call(STORE_TARGET, request, &reply);
    if (error)
        return error == -ENOENT ? -EACCES : error; /* none of the app's functions has a store */

    error = sure_status(reply) == 200 ? 0 : STORE_STATUS_ERRNO - sure_status(reply);
    if (result && !error)
        *result = reply;
    else
        sure_free(reply);
    return error;
}

int sure_store_get(const char *key, sure_msg **value)
{
    return call_store((struct store_header){.operation = STORE_GET}, key, nothing, NULL, value);
}

int sure_store_put(const char *key, sure_msg *value, unsigned ttl_seconds)
{
    struct store_header header = {.operation = STORE_PUT, .ttl_seconds = ttl_seconds};
    return value ? call_store(header, key, nothing, value, NULL) : -EINVAL;
}

int sure_store_delete(const char *key)
{
    return call_store((struct store_header){.operation = STORE_DELETE}, key, nothing, NULL, NULL);
}

int sure_store_swap(const char *key, const sure_msg *expected, sure_msg *value,
                    unsigned ttl_seconds)
{
    struct store_header header = {
        .operation = value ? STORE_PUT : STORE_DELETE,
        .condition = expected ? STORE_IF_EQUAL : STORE_IF_ABSENT,
        .ttl_seconds = ttl_seconds,
    };
    return call_store(header, key, body(expected), value, NULL);
}

int sure_store_list(const char *prefix, const char *after, sure_msg **keys)
{
    return call_store((struct store_header){.operation = STORE_LIST}, prefix, text(after), NULL,
                      keys);
}
