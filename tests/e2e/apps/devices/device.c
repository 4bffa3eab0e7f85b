/* Shows what CoAP and CloudEvents clients have sent, and replies or publishes as they say. */
#include "actions.h"

static const char *const shown[] = {"Content-Type",  "Accept",     "Host",     "If-None-Match",
                                    "Authorization", "ce-id",      "ce-type",  "ce-source",
                                    "ce-time",       "ce-subject", "ce-count", "ce-specversion"};
static char last_head[4096], *last_body, ids[1 << 16];
static size_t last_size;

static char *list_headers(const sure_msg *message, char *end)
{
    for (size_t i = 0; i < sizeof shown / sizeof *shown; i++)
        if (sure_header(message, shown[i]))
            end += sprintf(end, "\n%s: %s", shown[i], sure_header(message, shown[i]));
    return end;
}

static sure_msg *show(sure_msg *request)
{
    char headers[1024] = "";
    list_headers(request, headers);
    const char *value = sure_query(request, "value");
    return sure_printf("%s %s %s [%s]%s", getenv("NAME"), sure_method(request), sure_path(request),
                       value ? value : "", headers);
}

static sure_msg *echo(sure_msg *request)
{
    return request;
}

static sure_msg *count(sure_msg *request)
{
    static int calls;
    int mine = ++calls;
    sure_sleep_ms(number(request, "ms"));
    return sure_printf("%d", mine);
}

static sure_msg *reply(sure_msg *request)
{
    sure_msg *made = sure_alloc(number(request, "size"));
    memset(sure_data(made), 'x', sure_size(made));
    if (number(request, "status"))
        sure_set_status(made, (int)number(request, "status"));
    if (sure_query(request, "header"))
        sure_set_header(made, sure_query(request, "header"), sure_query(request, "value"));
    return made;
}

static sure_msg *stream(sure_msg *request)
{
    sure_conn *connection;
    sure_stream(request, &connection);
    return NULL;
}

static sure_msg *crash(sure_msg *request)
{
    abort();
}

static sure_msg *publish(sure_msg *request)
{
    sure_msg *event = sure_alloc(sure_size(request));
    memcpy(sure_data(event), sure_data(request), sure_size(request));
    for (size_t i = 0; i < sizeof shown / sizeof *shown; i++)
        if (sure_header(request, shown[i]))
            sure_set_header(event, shown[i], sure_header(request, shown[i]));
    sure_set_method(event, "DELETE");
    sure_set_path(event, "/elsewhere");
    sure_set_query(event, "a", "b");
    return error_name(sure_publish(sure_query(request, "topic"), event));
}

static sure_msg *head(sure_msg *request)
{
    return sure_printf("%s", last_head);
}

static sure_msg *body(sure_msg *request)
{
    sure_msg *copy = sure_alloc(last_size);
    memcpy(sure_data(copy), last_body, last_size);
    return copy;
}

static sure_msg *order(sure_msg *request)
{
    return sure_printf("%s", ids);
}

static sure_msg *take_event(sure_msg *event)
{
    const char *topic = sure_topic(event), *id = sure_header(event, "ce-id");
    if (strstr(topic, "slow"))
        sure_sleep_ms(100);
    if (strstr(topic, "logged"))
        printf("handled %s\n", id);
    list_headers(event, last_head + sprintf(last_head, "topic: %s", topic));
    last_size = sure_size(event);
    last_body = memcpy(realloc(last_body, last_size + 1), sure_data(event), last_size);
    if (strstr(topic, "ordered"))
        strcat(strcat(ids, id), " ");
    return strstr(topic, "failing") ? NULL : event;
}

#define sure_handle handle_request
static ACTIONS(ACTION(show), ACTION(echo), ACTION(count), ACTION(reply), ACTION(stream),
               ACTION(crash), ACTION(publish), ACTION(head), ACTION(body), ACTION(order),
               {"core", show})
#undef sure_handle

    sure_msg *sure_handle(sure_msg *request)
{
    return sure_topic(request) ? take_event(request) : handle_request(request);
}
