/* Both ends of calls between nodes. */
#include "actions.h"

static long naps;

static sure_msg *echo(sure_msg *request)
{
    return request;
}

/* Has `back` echo the body. */
static sure_msg *pass(sure_msg *request)
{
    sure_msg *reply;
    sure_set_header(request, "Action", "echo");
    int error = sure_call("back", request, &reply);
    return error ? error_name(error) : reply;
}

static sure_msg *nap(sure_msg *request)
{
    naps++;
    sure_sleep_ms(number(request, "ms"));
    return request;
}

static sure_msg *count(sure_msg *request)
{
    return sure_printf("%ld", naps);
}

/* Calls the other function, which calls back, and so on. */
static sure_msg *bounce(sure_msg *request)
{
    long hops = number(request, "hops");
    char next[24];
    snprintf(next, sizeof next, "%ld", hops + 1);
    sure_msg *call = sure_alloc(0), *reply;
    sure_set_header(call, "Action", "bounce");
    sure_set_header(call, "hops", next);
    int error = sure_call(hops % 2 ? "front" : "back", call, &reply);
    return error ? sure_printf("%s %ld", strerrorname_np(-error), hops) : reply;
}

static sure_msg *trace(sure_msg *request)
{
    return sure_printf("%s %s", sure_header(request, "traceparent"),
                       sure_header(request, "tracestate"));
}

/* Some are large, and so take longer to cross. */
static sure_msg *announce(sure_msg *request)
{
    static long next;
    sure_msg *event = sure_alloc(next % 4 ? sizeof next : 3000000);
    memcpy(sure_data(event), &next, sizeof next);
    next++;
    sure_set_header(event, "Action", "listen");
    return error_name(sure_publish("news", event));
}

static sure_msg *listen(sure_msg *event)
{
    naps += !memcmp(sure_data(event), &naps, sizeof naps);
    return event;
}

ACTIONS(ACTION(announce), ACTION(listen), ACTION(echo), ACTION(pass), ACTION(nap), ACTION(count),
        ACTION(bounce), ACTION(trace))
