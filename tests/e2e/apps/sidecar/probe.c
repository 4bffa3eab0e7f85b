#include "actions.h"

static sure_msg *fine(sure_msg *request)
{
    (void)request;
    return sure_printf("fine");
}

static sure_msg *echo(sure_msg *request)
{
    return request;
}

static sure_msg *length(sure_msg *request)
{
    return sure_printf("%zu", sure_size(request));
}

/* Makes a text that the body did not hold. */
static sure_msg *reverse(sure_msg *request)
{
    char *data = sure_data(request);
    for (size_t i = 0, size = sure_size(request); i < size / 2; i++) {
        char first = data[i];
        data[i] = data[size - 1 - i];
        data[size - 1 - i] = first;
    }
    return request;
}

static sure_msg *status(sure_msg *request)
{
    sure_set_status(request, (int)number(request, "status"));
    return request;
}

static sure_msg *crash(sure_msg *request)
{
    (void)request;
    abort();
}

static sure_msg *nap(sure_msg *request)
{
    sure_sleep_ms(number(request, "ms"));
    return request;
}

static sure_msg *stream(sure_msg *request)
{
    long count = number(request, "count");
    sure_conn *connection;
    if (sure_stream(sure_alloc(0), &connection))
        return NULL;
    for (long i = 0; i < count; i++)
        sure_send(connection, sure_printf("."));
    return NULL;
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

/* A line for itself, and then for each function in the list `via`. */
static sure_msg *trace(sure_msg *request)
{
    sure_msg *reply = sure_printf("%s %s\n", or_dash(sure_header(request, "traceparent")),
                                  or_dash(sure_header(request, "tracestate")));
    const char *via = sure_header(request, "Via");
    if (!via || !*via)
        return reply;
    char name[128];
    int length = (int)strcspn(via, ",");
    snprintf(name, sizeof name, "%.*s", length, via);
    sure_msg *call = sure_alloc(0), *rest;
    sure_set_header(call, "Action", "trace");
    sure_set_header(call, "Via", via + length + !!via[length]);
    if (number(request, "Forge"))
        sure_set_header(call, "traceparent", "forged");
    if (!sure_call(name, call, &rest))
        sure_append(reply, sure_data(rest), sure_size(rest));
    return reply;
}

/* Sends its body `to` a function `times` times at once. Answers with a word for each call. */
static sure_msg *relay(sure_msg *request)
{
    size_t times = number(request, "times") ? number(request, "times") : 1;
    if (number(request, "reversed"))
        reverse(request);
    sure_task *tasks = calloc(times, sizeof *tasks);
    for (size_t i = 0; i < times; i++) {
        tasks[i] = (sure_task){sure_query(request, "to"), sure_clone(request)};
        sure_set_header(tasks[i].request, "Action", or_dash(sure_query(request, "do")));
        sure_set_header(tasks[i].request, "ms", or_dash(sure_query(request, "ms")));
        sure_set_header(tasks[i].request, "count", or_dash(sure_query(request, "count")));
        if (sure_query(request, "path"))
            sure_set_path(tasks[i].request, sure_query(request, "path"));
    }
    sure_call_all(tasks, times);
    sure_msg *words = sure_alloc(0);
    for (size_t i = 0; i < times; i++)
        sure_appendf(words, "%s%s", i ? " " : "",
                     tasks[i].error ? strerrorname_np(-tasks[i].error) : "OK");
    free(tasks);
    return words;
}

ACTIONS(ACTION(fine), ACTION(echo), ACTION(length), ACTION(reverse), ACTION(status), ACTION(crash),
        ACTION(nap), ACTION(stream), ACTION(trace), ACTION(relay))
