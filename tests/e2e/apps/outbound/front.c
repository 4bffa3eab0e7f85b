/* Passes its body to the function `to`, and returns the reply with "Got-" before each header. */
#include "actions.h"

static sure_msg *call(const char *function, sure_msg *request)
{
    sure_msg *reply;
    int error = sure_call(function, request, &reply);
    if (error) {
        reply = error_name(error);
        sure_set_status(reply, 599);
        return reply;
    }
    sure_msg *copy = sure_clone(reply);
    const char *name, *value;
    for (size_t i = 0; (name = sure_header_at(reply, i, &value)); i++) {
        char got[64];
        snprintf(got, sizeof got, "Got-%s", name);
        sure_add_header(copy, got, value);
    }
    return copy;
}

static sure_msg *body_of(sure_msg *request)
{
    sure_msg *message = sure_alloc(0);
    sure_append(message, sure_data(request), sure_size(request));
    return message;
}

static sure_msg *polite(sure_msg *request)
{
    sure_msg *message = body_of(request);
    sure_set_method(message, "GET");
    sure_set_path(message, "/café 1");
    sure_set_query(message, "q", "a&b");
    sure_set_header(message, "Authorization", "Bearer x");
    return call(sure_query(request, "to"), message);
}

/* Gets round the library's checks: writes the bytes of `head`, in hex, over a harmless header. */
static sure_msg *raw(sure_msg *request)
{
    static char filler[4096];
    sure_msg *message = body_of(request);
    const char *hex = sure_query(request, "head");
    size_t size = strlen(hex) / 2;
    if (size) {
        snprintf(filler, sizeof filler, "%0*d", (int)(size - sizeof "x" - 1), 0);
        sure_set_header(message, "x", filler);
        char *head = (char *)sure_header(message, "x") - sizeof "x";
        for (size_t i = 0; i < size; i++)
            head[i] = strtol((char[]){hex[2 * i], hex[2 * i + 1], 0}, NULL, 16);
    }
    return call(sure_query(request, "to"), message);
}

static sure_msg *connection(sure_msg *request)
{
    sure_conn *opened;
    return error_name(sure_connect(sure_query(request, "to"), 80, &opened));
}

ACTIONS(ACTION(polite), ACTION(raw), ACTION(connection))
