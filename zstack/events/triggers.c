/* Scheduled runs. Nobody waits for one, so its failure goes to the node's log. */
#include "events/hub.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct run {
    struct exchange exchange; /* first */
    char name[2 * SURE_MAX_NAME + 2];
    unsigned long skipped;
    LIST_ENTRY(run) entry;
};

static LIST_HEAD(, run) runs;

static void on_end(struct exchange *exchange, struct reply *reply)
{
    struct run *run = (struct run *)exchange;
    if (reply->status < 0)
        fprintf(stderr, "sure: a scheduled run of %s failed: %s\n", run->name,
                strerror(-reply->status));
    else if (reply->status >= 400)
        fprintf(stderr, "sure: a scheduled run of %s failed with status %d\n", run->name,
                reply->status);
    if (run->skipped)
        fprintf(stderr, "sure: a scheduled run of %s took so long that %lu were skipped\n",
                run->name, run->skipped);
    LIST_REMOVE(run, entry);
    free(run);
}

int triggers_pull(struct service *service, const char *name)
{
    static const char head[] = HEAD_TOPIC "\0" TOPIC_OF_SCHEDULE;
    struct run *run = LIST_FIRST(&runs);
    while (run && strcmp(run->name, name) != 0)
        run = LIST_NEXT(run, entry);
    if (run) {
        run->skipped++;
        return 0;
    }
    if (!(run = malloc(sizeof *run)))
        return -ENOMEM;
    *run = (struct run){
        .exchange = {.service = service, .head = head, .head_size = sizeof head, .done = on_end}};
    snprintf(run->name, sizeof run->name, "%.*s", (int)sizeof run->name - 1, name);
    LIST_INSERT_HEAD(&runs, run, entry);
    exchange_start(&run->exchange);
    return 0;
}
