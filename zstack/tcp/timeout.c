#include "tcp/timeout.h"

#include <stddef.h>
#include <time.h>

#define SLACK 0.05 /* seconds late, so that close deadlines share a wake-up */

/* ev_now would jump with the wall clock. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_sec + time.tv_nsec * 1e-9;
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)events;
    struct timeout_queue *queue = timer->data;
    double time = now();
    struct timeout *first;
    while ((first = TAILQ_FIRST(&queue->timeouts)) && first->deadline <= time) {
        timeout_clear(first);
        queue->expired(first);
    }
    timer->repeat = first ? first->deadline - time + SLACK : 0; /* 0 stops it */
    ev_timer_again(loop, timer);
}

void timeout_set(struct timeout *timeout, struct timeout_queue *queue)
{
    if (timeout->queue == queue)
        return;
    timeout_clear(timeout);
    /* The timer runs whenever the queue holds anything, and is left running when it empties. */
    if (!ev_is_active(&queue->timer)) {
        TAILQ_INIT(&queue->timeouts);
        ev_timer_init(&queue->timer, on_timer, 0, queue->seconds + SLACK);
        queue->timer.data = queue;
        ev_timer_again(EV_DEFAULT, &queue->timer);
    }
    timeout->queue = queue;
    timeout->deadline = now() + queue->seconds;
    TAILQ_INSERT_TAIL(&queue->timeouts, timeout, link);
}

void timeout_clear(struct timeout *timeout)
{
    if (timeout->queue)
        TAILQ_REMOVE(&timeout->queue->timeouts, timeout, link);
    timeout->queue = NULL;
}
