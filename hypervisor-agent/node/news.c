/*
 * Tells an instance that a function which it calls has been deployed. Other apps choose how often
 * that is, so while the instance is too busy to read its line, only the latest news waits for it.
 */
#include "node/function.h"

#define MOST_UNREAD (SURE_RING_SIZE / 8) /* the rest is for word of its links */
#define RETRY_SECONDS 0.01

/* False if some news is left. */
static bool send_what_fits(struct instance *instance)
{
    struct ring_writer *line = &instance->line.out;
    for (uint32_t target = 0; target < SURE_MAX_TARGETS; target++) {
        if (!instance->has_news[target])
            continue;
        if (line->position - ring_consumed(line) > MOST_UNREAD)
            return false;
        instance->has_news[target] = false;
        struct sure_control news = {.target = target,
                                    .policy = policy_for(instance->function, target)};
        instance->member.tell(&instance->member, SURE_CONTROL_POLICY, &news);
        linking_reset(&instance->member, target);
    }
    return true;
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    if (!send_what_fits(timer->data))
        return;
    ev_timer_stop(loop, timer);
    instance_send(timer->data, SURE_CONTROL_RESUME, NULL, 0);
}

void news_tell(struct instance *instance, uint32_t target)
{
    ev_timer *retry = &instance->news_retry;
    instance->has_news[target] = true;
    if (ev_is_active(retry) || send_what_fits(instance))
        return;
    instance_send(instance, SURE_CONTROL_PAUSE, NULL, 0); /* no call may pass under an old policy */
    ev_timer_init(retry, on_retry, RETRY_SECONDS, RETRY_SECONDS);
    retry->data = instance;
    ev_timer_start(EV_DEFAULT, retry);
}
