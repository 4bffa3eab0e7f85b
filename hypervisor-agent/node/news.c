/*
 * Tells an instance that a function which it calls has been deployed. Other apps choose how often
 * that is, so while the instance is too busy to read its line, only the latest news waits for it.
 */
#include "node/function.h"

#include "abi/gate.h"

#define MOST_UNREAD (SURE_RING_SIZE / 8) /* the rest is for word of its links, and for pauses */
#define RETRY_SECONDS 0.01

static bool is_behind(struct instance *instance)
{
    return instance->line.out.position - ring_consumed(&instance->line.out) > MOST_UNREAD;
}

/* A pause holds its calls to the target, so that none passes under the old policy. */
static void send_policy(struct instance *instance, uint32_t target, bool is_pause)
{
    struct sure_control news = {.target = target, .policy = policy_for(instance->function, target)};
    if (is_pause)
        news.policy.refusal = SURE_OP_PENDING;
    instance->member.tell(&instance->member, SURE_CONTROL_POLICY, &news);
    if (!is_pause)
        linking_reset(&instance->member, target);
    instance->has_news[target] = is_pause;
}

static void send_what_fits(struct instance *instance)
{
    for (uint32_t target = 0; target < SURE_MAX_TARGETS; target++) {
        if (!instance->has_news[target])
            continue;
        if (is_behind(instance))
            return;
        send_policy(instance, target, false);
    }
    ev_timer_stop(EV_DEFAULT, &instance->news_retry);
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    send_what_fits(timer->data);
}

void news_tell(struct instance *instance, uint32_t target)
{
    if (!instance->has_news[target])
        send_policy(instance, target, is_behind(instance));
    ev_timer *retry = &instance->news_retry;
    if (!instance->has_news[target] || ev_is_active(retry))
        return;
    ev_timer_init(retry, on_retry, RETRY_SECONDS, RETRY_SECONDS);
    retry->data = instance;
    ev_timer_start(EV_DEFAULT, retry);
}
