/* A leaf of the tree: averages updates as they come, and hands the mean up to the top. */
#include "federated.h"
#include "mean.h"

#include <math.h>
#include <stdio.h>

struct average {
    sure_msg *mean;
    long updates, samples;
};

/* The new mean is written over the update, so a bad update has spoilt nothing but itself. */
static struct verdict add(struct average *average, sure_msg *update, long samples)
{
    float *values = sure_data(update);
    const float *mean = sure_data(average->mean); /* NULL before the first update */
    if (!mean_into(values, samples, mean, average->samples, sure_size(update) / sizeof(float))) {
        long parameter = 0;
        while (isfinite(values[parameter]))
            parameter++;
        sure_free(update);
        return (struct verdict){NOT_FINITE, parameter};
    }
    sure_free(average->mean);
    *average = (struct average){update, average->updates + 1, average->samples + samples};
    return (struct verdict){.outcome = DONE};
}

static struct verdict hand_up(struct average *average)
{
    sure_msg *mean = average->mean, *reply;
    char updates[24], samples[24];
    snprintf(updates, sizeof updates, "%ld", average->updates);
    snprintf(samples, sizeof samples, "%ld", average->samples);
    sure_set_header(mean, "Updates", updates);
    sure_set_header(mean, "Samples", samples);
    *average = (struct average){0};
    bool has_failed = mean && (sure_call("top", mean, &reply) || sure_status(reply) != 200);
    return (struct verdict){.outcome = has_failed ? FAILED : DONE};
}

/* A connection lasts for one round, and its fiber owns the mean. */
static void serve(sure_conn *dispatcher)
{
    struct average average = {0};
    for (struct order order; receive_into(dispatcher, &order, sizeof order);) {
        sure_msg *update;
        struct verdict verdict;
        if (order.action == HAND_UP)
            verdict = hand_up(&average);
        else if (!sure_receive(dispatcher, &update))
            verdict = add(&average, update, order.samples);
        else
            return;
        sure_send(dispatcher, message_of(&verdict, sizeof verdict));
    }
}

int sure_init(void)
{
    return sure_listen(LEAF_PORT, serve);
}

sure_msg *sure_handle(sure_msg *request)
{
    (void)request;
    return with_status(400, sure_printf("a leaf takes only connections\n"));
}
