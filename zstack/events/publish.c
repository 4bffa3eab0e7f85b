/* An event from outside becomes an exchange with each of its subscribers. */
#include "events/hub.h"

#include "core/caller.h"

#include <ev.h>
#include <stdlib.h>
#include <string.h>

/* For one app. It takes one event of any size beyond this. */
#define MAX_BYTES_UNDER_WAY (256 * SURE_MIB)

/* One publisher's events to one service. It lasts while any is under way. */
struct flow {
    struct sure_flow order;
    const struct service *service;
    size_t deliveries;
    bool is_listed;
    LIST_ENTRY(flow) entry;
};

struct delivery {
    struct exchange exchange; /* first */
    struct publication *publication;
    struct flow *flow;
};

/* Its head follows its deliveries. */
struct publication {
    struct publisher *publisher; /* NULL once that has gone */
    struct topic_space *space;
    uint64_t cookie;
    size_t bytes, left;
    int error;
    LIST_ENTRY(publication) entry;
    STAILQ_ENTRY(publication) unheard;
    struct delivery deliveries[];
};

/* Those without a subscriber, which may not end inside events_publish. */
static STAILQ_HEAD(, publication) unheard = STAILQ_HEAD_INITIALIZER(unheard);
static ev_idle ender; /* never started, only fed */

static void end(struct publication *publication)
{
    struct publisher *publisher = publication->publisher;
    publication->space->bytes_under_way -= publication->bytes;
    if (publisher) {
        LIST_REMOVE(publication, entry);
        publisher->events_under_way--;
        publisher->bytes_under_way -= publication->bytes;
        publisher->done(publisher, publication->cookie, publication->error);
    }
    free(publication);
}

static void on_unheard(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    for (struct publication *publication; (publication = STAILQ_FIRST(&unheard));) {
        STAILQ_REMOVE_HEAD(&unheard, unheard);
        end(publication);
    }
}

static void leave_flow(struct flow *flow)
{
    if (!flow || --flow->deliveries)
        return;
    if (flow->is_listed)
        LIST_REMOVE(flow, entry);
    free(flow);
}

static void on_delivered(struct exchange *exchange, struct reply *reply)
{
    struct delivery *delivery = (struct delivery *)exchange;
    struct publication *publication = delivery->publication;
    if (!publication->error)
        publication->error = reply->status < 0 ? reply->status : reply->status >= 400 ? -EIO : 0;
    leave_flow(delivery->flow);
    if (!--publication->left)
        end(publication);
}

static struct flow *join_flow(struct publisher *publisher, const struct service *service)
{
    struct flow *flow = LIST_FIRST(&publisher->flows);
    while (flow && flow->service != service)
        flow = LIST_NEXT(flow, entry);
    if (!flow && (flow = malloc(sizeof *flow))) {
        *flow = (struct flow){.service = service, .is_listed = true};
        LIST_INSERT_HEAD(&publisher->flows, flow, entry);
    }
    if (flow)
        flow->deliveries++;
    return flow;
}

static size_t write_head(char *head, const struct event *event)
{
    char *end = stpcpy(stpcpy(head, HEAD_TOPIC) + 1, event->topic) + 1;
    if (event->is_retained)
        end = stpcpy(stpcpy(end, HEAD_RETAIN) + 1, "") + 1;
    if (event->head_size)
        end = mempcpy(end, event->head, event->head_size);
    return end - head;
}

static bool prepare(struct delivery *delivery, struct publisher *publisher,
                    const struct event *event)
{
    struct exchange *exchange = &delivery->exchange;
    if (!(delivery->flow = join_flow(publisher, exchange->service)) ||
        body_reserve(&exchange->body, exchange->service, event->size, event->size))
        return false;
    exchange->flow = &delivery->flow->order;
    if (event->size)
        memcpy(exchange->body.data, event->data, event->size);
    exchange->body.size = event->size;
    return true;
}

/* Returns the number of subscribers, or -errno. */
static long admit(const struct topic_space *space, const struct event *event, size_t head_room)
{
    if (!topic_is_valid(event->topic, false))
        return -EINVAL;
    if (!events_may_publish(space, event->topic))
        return -EACCES;
    if (head_room > SURE_MAX_HEAD)
        return -EMSGSIZE;
    long count = 0;
    for (const struct filter *match = NULL; (match = spaces_next_match(space, match, event->topic));
         count++)
        if (event->size > service_max_body(match->service))
            return -EMSGSIZE;
    return space->bytes_under_way > MAX_BYTES_UNDER_WAY ? -EBUSY : count;
}

static bool prepare_all(struct publication *publication, const struct event *event)
{
    char *head = (char *)(publication->deliveries + publication->left);
    size_t head_size = write_head(head, event);
    struct delivery *next = publication->deliveries;
    for (const struct filter *match = NULL; next < publication->deliveries + publication->left;) {
        match = spaces_next_match(publication->space, match, event->topic);
        *next = (struct delivery){
            {.service = match->service, .head = head, .head_size = head_size, .done = on_delivered},
            .publication = publication};
        if (prepare(next++, publication->publisher, event))
            continue;
        while (next-- > publication->deliveries) {
            body_free(&next->exchange.body);
            leave_flow(next->flow);
        }
        return false;
    }
    return true;
}

int events_publish(struct publisher *publisher, struct topic_space *space,
                   const struct event *event, uint64_t cookie)
{
    size_t head_room =
        sizeof HEAD_TOPIC + strlen(event->topic) + 1 + sizeof HEAD_RETAIN + 1 + event->head_size;
    long count = admit(space, event, head_room);
    if (count < 0)
        return (int)count;
    size_t size = sizeof(struct publication) + count * sizeof(struct delivery) + head_room;
    struct publication *publication = malloc(size);
    if (publication)
        *publication = (struct publication){.publisher = publisher,
                                            .space = space,
                                            .cookie = cookie,
                                            .bytes = size + count * event->size,
                                            .left = count};
    if (!publication || !prepare_all(publication, event)) {
        free(publication);
        return -EBUSY;
    }

    LIST_INSERT_HEAD(&publisher->publications, publication, entry);
    publisher->events_under_way++;
    publisher->bytes_under_way += publication->bytes;
    space->bytes_under_way += publication->bytes;
    for (long i = 0; i < count; i++)
        exchange_start(&publication->deliveries[i].exchange);
    if (!count) {
        STAILQ_INSERT_TAIL(&unheard, publication, unheard);
        ev_set_cb(&ender, on_unheard);
        ev_feed_event(EV_DEFAULT, &ender, EV_CUSTOM);
    }
    return 0;
}

void events_forget(struct publisher *publisher)
{
    struct publication *publication;
    struct flow *flow;
    LIST_FOREACH (publication, &publisher->publications, entry)
        publication->publisher = NULL;
    LIST_FOREACH (flow, &publisher->flows, entry)
        flow->is_listed = false;
    *publisher = (struct publisher){.done = publisher->done};
}
