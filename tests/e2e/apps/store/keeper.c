/* One path for each of the store's calls. A failure is a 409 whose body is the errno. */
#include <sure.h>

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static sure_msg *text_or_null(const char *text)
{
    return text ? sure_printf("%s", text) : NULL;
}

/* Replies with the count that it stored. */
static int increment(const char *key, sure_msg **reply)
{
    for (;;) {
        sure_msg *old;
        int error = sure_store_get(key, &old);
        if (error && error != -ENOENT)
            return error;
        char digits[32] = "0";
        if (old && sure_size(old) < sizeof digits)
            memcpy(digits, sure_data(old), sure_size(old));
        long count = strtol(digits, NULL, 10) + 1;
        error = sure_store_swap(key, old, sure_printf("%ld", count), 0);
        sure_free(old);
        if (error != -EAGAIN) {
            *reply = sure_printf("%ld", count);
            return error;
        }
    }
}

static int obey(sure_msg *request, sure_msg **reply)
{
    const char *verb = strrchr(sure_path(request), '/') + 1, *key = sure_query(request, "key");
    const char *ttl_text = sure_query(request, "ttl");
    unsigned ttl = ttl_text ? strtoul(ttl_text, NULL, 10) : 0;
    sure_msg *expected = text_or_null(sure_query(request, "expected"));
    if (!strcmp(verb, "get"))
        return sure_store_get(key, reply);
    if (!strcmp(verb, "put"))
        return sure_store_put(key, request, ttl);
    if (!strcmp(verb, "delete"))
        return sure_store_delete(key);
    if (!strcmp(verb, "swap"))
        return sure_store_swap(key, expected, request, ttl);
    if (!strcmp(verb, "swap-out"))
        return sure_store_swap(key, expected, NULL, 0);
    if (!strcmp(verb, "list"))
        return sure_store_list(key, sure_query(request, "after"), reply);
    if (!strcmp(verb, "increment"))
        return increment(key, reply);
    return sure_call(sure_query(request, "target"), request, reply);
}

sure_msg *sure_handle(sure_msg *request)
{
    sure_msg *reply = NULL;
    int error = obey(request, &reply);
    if (!error)
        return reply ? reply : sure_alloc(0);
    reply = sure_printf("%d", -error);
    sure_set_status(reply, 409);
    return reply;
}
