/* The top of the tree: runs a round, and averages the leaves' means as they come. */
#include "federated.h"
#include "mean.h"

#include <limits.h>
#include <stdio.h>

#define ROUTE "/rounds"
#define MAX_PARAMETERS (64L << 20)
#define MAX_SECONDS 540 /* less than the manifest's timeout */

static struct average {
    sure_msg *mean; /* owned by the request that runs the round */
    long updates, samples;
} * global;

static sure_msg *merge(sure_msg *part)
{
    long samples = count_in(sure_header(part, "Samples"), LONG_MAX);
    if (!global || !samples || sure_size(part) != sure_size(global->mean))
        return with_status(409, sure_printf("no round is waiting for this\n"));
    mean_into(sure_data(global->mean), global->samples, sure_data(part), samples,
              sure_size(part) / sizeof(float));
    global->updates += count_in(sure_header(part, "Updates"), MAX_UPDATES);
    global->samples += samples;
    return sure_alloc(0);
}

static void set_count(sure_msg *reply, const char *name, long count)
{
    char text[24];
    snprintf(text, sizeof text, "%ld", count);
    sure_set_header(reply, name, text);
}

static sure_msg *run_round(const struct plan *plan)
{
    if (global)
        return with_status(409, sure_printf("another round is open; wait for its end\n"));
    struct average average = {.mean = sure_alloc(plan->parameters * sizeof(float))};
    if (!average.mean)
        return with_status(503, sure_printf("there is no room for the model\n"));

    sure_msg *reply;
    global = &average;
    int error = sure_call("dispatcher", message_of(plan, sizeof *plan), &reply);
    global = NULL;
    if (error)
        return with_status(502, sure_printf("the dispatcher failed: %s\n", strerror(-error)));
    if (sure_status(reply) != 200)
        return reply;
    if (!average.updates)
        return with_status(504, sure_printf("no update came in %ld s\n", plan->seconds));

    sure_set_header(average.mean, "Content-Type", "application/octet-stream");
    set_count(average.mean, "Updates", average.updates);
    set_count(average.mean, "Samples", average.samples);
    return average.mean;
}

sure_msg *sure_handle(sure_msg *request)
{
    const char *path = sure_path(request);
    if (!strcmp(path, "/")) /* outside the route, so not from a client */
        return merge(request);

    struct plan plan = {
        .updates = count_in(sure_query(request, "updates"), MAX_UPDATES),
        .parameters = count_in(sure_query(request, "parameters"), MAX_PARAMETERS),
        .seconds = count_in(sure_query(request, "seconds") ?: "60", MAX_SECONDS),
    };
    int end = 0;
    sscanf(path, ROUTE "/" NAME_FORMAT "%n", plan.name, &end);
    if (strcmp(sure_method(request), "POST") != 0 || path[end] || !plan.updates ||
        !plan.parameters || !plan.seconds)
        return with_status(400, sure_printf("use POST " ROUTE "/NAME with updates=1..%d, "
                                            "parameters=1..%ld and perhaps seconds=1..%d\n",
                                            MAX_UPDATES, MAX_PARAMETERS, MAX_SECONDS));
    return run_round(&plan);
}
