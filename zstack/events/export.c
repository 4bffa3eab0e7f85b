/* The subscriber that stands for an app's clients outside, and hands its events to the protocols.
 */
#include "events/hub.h"

#include "abi/head.h"
#include "plane/builtin.h"
#include "plane/domain.h"
#include "plane/peers.h"

#include <stdlib.h>

struct receipt {
    struct exchange *exchange; /* NULL once abandoned */
    STAILQ_ENTRY(receipt) entry;
};

static LIST_HEAD(, audience) audiences;
static STAILQ_HEAD(, receipt) receipts = STAILQ_HEAD_INITIALIZER(receipts);
static ev_idle flush; /* never started, only fed */

void events_add_audience(struct audience *audience)
{
    LIST_INSERT_HEAD(&audiences, audience, entry);
}

void export_announce_change(struct topic_space *space)
{
    struct audience *audience;
    LIST_FOREACH (audience, &audiences, entry)
        audience->changed(audience, space);
}

void events_hold(struct topic_space *space)
{
    space->holds++;
}

void events_release(struct topic_space *space)
{
    if (!--space->holds && space->export)
        domain_activate(space->export->domain);
}

static void acknowledge(void *context, int error)
{
    struct receipt *receipt = context;
    if (receipt->exchange)
        builtin_finish(receipt->exchange, &(struct reply){.status = error ? error : 200});
    free(receipt);
}

static void on_flush(struct ev_loop *loop, ev_idle *watcher, int events)
{
    (void)loop, (void)watcher, (void)events;
    for (struct receipt *receipt; (receipt = STAILQ_FIRST(&receipts));) {
        STAILQ_REMOVE_HEAD(&receipts, entry);
        acknowledge(receipt, 0);
    }
}

/* The sidecar has checked its topic, but its guest may have been taken over. */
static bool read_event(const struct topic_space *space, const struct exchange *exchange,
                       struct event *event)
{
    const char *cursor = exchange->head, *end = cursor + exchange->head_size;
    struct head_field field;
    if (!topic_heads(cursor, exchange->head_size) || !head_next(&cursor, end, &field))
        return false;
    *event = (struct event){field.value,         cursor, end - cursor, exchange->body.data,
                            exchange->body.size, false};
    while (head_next(&cursor, end, &field))
        event->is_retained |= !strcmp(field.name, HEAD_RETAIN);
    return topic_is_valid(event->topic, false) && events_is_exported(space, event->topic);
}

static int start(void *app, struct exchange *exchange)
{
    struct topic_space *space = events_space(app, strlen(app));
    struct event event;
    if (peer_is_copy(exchange))
        return -ECONNRESET;
    if (!space || !read_event(space, exchange, &event))
        return -EACCES;
    if (space->holds)
        return -EAGAIN;
    struct receipt *receipt = malloc(sizeof *receipt);
    int copies = receipt ? peer_spread(exchange, acknowledge, receipt) : -EBUSY;
    if (copies < 0) {
        free(receipt);
        return copies;
    }
    receipt->exchange = exchange;
    exchange->job = receipt;
    if (!copies) {
        STAILQ_INSERT_TAIL(&receipts, receipt, entry);
        ev_feed_event(EV_DEFAULT, &flush, EV_CUSTOM);
    }
    struct audience *audience;
    LIST_FOREACH (audience, &audiences, entry)
        audience->hear(audience, space, &event);
    return 0;
}

static void abandon(void *job)
{
    ((struct receipt *)job)->exchange = NULL;
}

static int open_export(const struct gateway_service *order, void **state)
{
    ev_set_cb(&flush, on_flush);
    return (*state = strdup(order->app)) ? 0 : -ENOMEM;
}

const struct builtin builtin_export = {.open = open_export, .start = start, .abandon = abandon};
