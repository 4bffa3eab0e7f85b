/* An event is a call to each function whose filters match its topic. */
#include "abi/topic.h"
#include "function/library.h"

#include <errno.h>

static const char *subscriptions(void)
{
    static char table[TOPIC_MAX_TABLE + 8] LARGE_ZEROS;
    static bool is_known;
    if (!is_known)
        batch_run(&(struct sure_op){.kind = SURE_OP_SUBSCRIBERS, .body = (uint64_t)table});
    is_known = true;
    return table;
}

/* A function's filters lie together. Returns how many there are, whatever the room. */
static size_t find_subscribers(const char *topic, struct call *calls, size_t room)
{
    const char *table = subscriptions();
    size_t count = 0;
    for (int target, last = -1; (target = topic_next_subscriber(&table, topic)) >= 0;
         last = target) {
        if (target == last)
            continue;
        if (count < room)
            calls[count].target = target;
        count++;
    }
    return count;
}

/* All or none: the last subscriber gets the event itself. */
static int make_copies(struct call *calls, size_t count, sure_msg *event)
{
    for (size_t i = 0; i < count; i++) {
        if ((calls[i].message = i + 1 < count ? sure_clone(event) : event))
            continue;
        while (i--)
            sure_free(calls[i].message);
        return -ENOMEM;
    }
    return 0;
}

static int deliver(struct call *calls, size_t count)
{
    for (size_t i = 0; i < count; i++)
        call_begin(&calls[i], calls[i].target, calls[i].message, 0);
    while (current_fiber->calls_awaited)
        call_await();
    int first_error = 0;
    for (size_t i = 0; i < count; i++) {
        sure_msg *receipt = call_take_reply(&calls[i]);
        if (!first_error)
            first_error = !receipt ? calls[i].result : receipt->status >= 400 ? -EIO : 0;
        if (receipt)
            message_destroy(receipt);
    }
    return first_error;
}

int sure_publish(const char *topic, sure_msg *event)
{
    bool is_valid =
        event && topic && current_fiber && topic[0] != '$' && topic_is_valid(topic, false);
    int error = is_valid ? message_lead_with_field(event, HEAD_TOPIC, topic) : -EINVAL;
    struct call few[CALLS_ON_STACK], *calls = few;
    size_t count = 0;
    if (!error) {
        topic = event->headers + sizeof HEAD_TOPIC; /* it may have lain among the old fields */
        count = find_subscribers(topic, few, CALLS_ON_STACK);
    }
    if (count > CALLS_ON_STACK && (calls = message_memory(count * sizeof *calls)))
        find_subscribers(topic, calls, count);
    if (!error)
        error = calls ? make_copies(calls, count, event) : -ENOMEM;

    if (error || !count)
        sure_free(event);
    else
        error = deliver(calls, count);
    if (calls && calls != few)
        message_free_memory(calls, count * sizeof *calls);
    return error;
}

const char *sure_topic(const sure_msg *message)
{
    return message && message->kind == SURE_REQUEST_EVENT
               ? message_received_field(message, HEAD_TOPIC)
               : NULL;
}

int sure_set_retained(sure_msg *event)
{
    return event ? message_set_field(event, HEAD_RETAIN, "") : -EINVAL;
}
