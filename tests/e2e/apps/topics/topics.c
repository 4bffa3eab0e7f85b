/* Publishes as a request says, and remembers the events that it gets. */
#include "actions.h"

static char seen[1 << 20];

/* Whatever this instance has seen, one event to a line. */
static sure_msg *history(sure_msg *request)
{
    return sure_printf("%s", seen);
}

static sure_msg *remember(sure_msg *event)
{
    const char *tag = sure_header(event, "Tag");
    size_t length = strlen(seen), size = sure_size(event);
    snprintf(seen + length, sizeof seen - length, "%s %s %zu %d\n", sure_topic(event),
             tag ? tag : "-", size, size ? ((char *)sure_data(event))[size - 1] : 0);
    if (!strcmp(sure_topic(event), "fickle"))
        sure_store_put(tag, sure_alloc(0), 0);
    if (number(event, "ms"))
        sure_sleep_ms(number(event, "ms"));
    if (number(event, "status") == 1)
        abort();
    if (number(event, "status"))
        sure_set_status(event, (int)number(event, "status"));
    return event;
}

static int send_event(const sure_msg *request, const char *tag)
{
    size_t size = number(request, "size");
    sure_msg *event = sure_alloc(size);
    memset(sure_data(event), 7, size);
    sure_set_header(event, "Tag", tag);
    sure_set_header(event, "ms", sure_query(request, "ms"));
    sure_set_header(event, "status", sure_query(request, "status"));
    return sure_publish(sure_query(request, "topic"), event);
}

/* Tags them in the order that this instance publishes. */
static sure_msg *publish(sure_msg *request)
{
    static unsigned published;
    char tag[16];
    snprintf(tag, sizeof tag, "%06u", published++);
    return error_name(send_event(request, tag));
}

static sure_msg *call(sure_msg *request)
{
    return error_name(sure_call(sure_query(request, "to"), sure_alloc(0), NULL));
}

/* Gets round the library: makes a call look like an event of ?topic=. */
static sure_msg *forge(sure_msg *request)
{
    sure_msg *message = sure_alloc(0);
    sure_set_header(message, "xtopic", sure_query(request, "topic"));
    *((char *)sure_header(message, "xtopic") - sizeof "xtopic") = ':';
    return error_name(sure_call(sure_query(request, "to"), message, NULL));
}

static sure_msg *keys(sure_msg *request)
{
    sure_msg *page;
    return sure_store_list("", NULL, &page) ? NULL : page;
}

#define sure_handle handle_request
static ACTIONS(ACTION(history), ACTION(publish), ACTION(call), ACTION(forge), ACTION(keys))
#undef sure_handle

    sure_msg *sure_handle(sure_msg *request)
{
    return sure_topic(request) ? remember(request) : handle_request(request);
}
