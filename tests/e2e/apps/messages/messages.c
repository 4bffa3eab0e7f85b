/* Growing, cloning and describing messages. */
#include "actions.h"

static const char *or_absent(const char *text)
{
    return text ? text : "(absent)";
}

static sure_msg *through_back(sure_msg *message, const char *action)
{
    sure_msg *reply;
    sure_set_header(message, "Action", action);
    int error = sure_call("back", message, &reply);
    return error ? error_name(error) : reply;
}

static sure_msg *echo(sure_msg *request)
{
    return request;
}

static sure_msg *lines(sure_msg *request)
{
    for (long i = 0, count = number(request, "count"); i < count; i++)
        if (sure_appendf(request, "%ld\n", i))
            return NULL;
    return through_back(request, "echo");
}

static sure_msg *doubled(sure_msg *request)
{
    for (long i = number(request, "times"); i > 0; i--) {
        const char *own = sure_data(request);
        size_t size = sure_size(request);
        if (i % 2 ? sure_append(request, own, size) : sure_appendf(request, "%.*s", (int)size, own))
            return NULL;
    }
    return request;
}

static sure_msg *resize(sure_msg *request)
{
    if (sure_resize(request, number(request, "first")) ||
        sure_resize(request, number(request, "then")))
        return NULL;
    return through_back(request, "echo");
}

static sure_msg *largest(sure_msg *request)
{
    const size_t most = 256 << 20;
    if (sure_resize(request, most - 1) || sure_append(request, "z", 1))
        return NULL;
    const char *body = sure_data(request);
    return sure_printf("%s %s %zu %c%c", strerrorname_np(-sure_append(request, "!", 1)),
                       strerrorname_np(-sure_resize(request, SIZE_MAX)), sure_size(request),
                       body[0], body[most - 1]);
}

static sure_msg *over_quota(sure_msg *request)
{
    while (sure_alloc(16 << 10))
        continue;
    int error = sure_resize(request, 60 << 10);
    sure_set_header(request, "Error", strerrorname_np(-error));
    return request;
}

static sure_msg *cloned(sure_msg *request)
{
    sure_set_status(request, 201);
    sure_set_header(request, "X-Set", "first");
    sure_msg *clone = sure_clone(request);
    memset(sure_data(request), 0, sure_size(request));
    sure_set_header(request, "X-Set", "second");
    sure_free(request);
    return clone;
}

static sure_msg *cookies(sure_msg *request)
{
    sure_add_header(request, "X-One", "a");
    sure_add_header(request, "Set-Cookie", "a=1");
    sure_add_header(request, "X-One", "b");
    sure_add_header(request, "Set-Cookie", "b=2");
    sure_set_header(request, "x-one", sure_header(request, "Set-Cookie"));
    return request;
}

static sure_msg *headers(sure_msg *request)
{
    sure_set_header(request, "X-Hidden", "new");
    sure_set_method(request, "PUT");
    sure_msg *list = sure_alloc(0);
    const char *name, *value;
    for (size_t n = 0; (name = sure_header_at(request, n, &value)); n++)
        sure_appendf(list, "%s=%s\n", name, value);
    return list;
}

static sure_msg *form(sure_msg *request)
{
    sure_resize(request, sure_size(request) - number(request, "cut"));
    return sure_printf("%s", or_absent(sure_form(request, sure_query(request, "name"))));
}

static sure_msg *form_again(sure_msg *request)
{
    const char *first = sure_form(request, "a");
    if (sure_form(request, "a") != first)
        return NULL;
    sure_resize(request, 0);
    sure_appendf(request, "a=new");
    return sure_printf("%s %s", first, sure_form(request, "a"));
}

static sure_msg *describe(sure_msg *request)
{
    return sure_printf("%s|%s|%s|%s|%s", sure_method(request), sure_path(request),
                       or_absent(sure_query(request, "a b")), or_absent(sure_query(request, "old")),
                       or_absent(sure_client(request)));
}

static sure_msg *redirect(sure_msg *request)
{
    sure_set_method(request, "DELETE");
    sure_set_path(request, "/caf\xc3\xa9 ?%41");
    sure_set_query(request, "a b", "replaced");
    sure_set_query(request, "other", "&a+b=no");
    sure_set_query(request, "a b", sure_query(request, "old"));
    sure_msg *here = describe(request), *there = through_back(request, "describe");
    sure_appendf(here, "\n%.*s", (int)sure_size(there), (char *)sure_data(there));
    return here;
}

static sure_msg *refusals(sure_msg *request)
{
    static char huge[20000];
    memset(huge, '&', sizeof huge - 1);
    const int results[] = {
        sure_set_method(request, "GET /"),
        sure_set_method(request, ""),
        sure_set_path(request, "relative"),
        sure_set_query(request, "", "a"),
        sure_add_header(request, "A", "\n"),
        sure_add_header(request, ":client", "1.1.1.1"),
        sure_append(NULL, "a", 1),
        sure_append(request, NULL, 1),
        sure_resize(NULL, 1),
        sure_set_query(request, "a", huge),
    };
    sure_msg *list = sure_alloc(0);
    for (size_t i = 0; i < sizeof results / sizeof *results; i++)
        sure_appendf(list, "%s ", strerrorname_np(-results[i]));
    return list;
}

ACTIONS(ACTION(echo), ACTION(lines), ACTION(doubled), ACTION(resize), ACTION(largest),
        ACTION(over_quota), ACTION(cloned), ACTION(cookies), ACTION(headers), ACTION(form),
        ACTION(form_again), ACTION(describe), ACTION(redirect), ACTION(refusals))
