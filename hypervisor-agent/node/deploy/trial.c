/* Trials take turns, so that a node with many apps does not start a VM for each all at once. */
#include "node/function.h"

#include <string.h>

#define MAX_TRIALS 16

static TAILQ_HEAD(, function) queue = TAILQ_HEAD_INITIALIZER(queue);
static unsigned running;
static ev_timer turn;

static void start(struct function *function)
{
    TAILQ_REMOVE(&queue, function, queued);
    function->trial = TRIAL_RUNNING;
    running++;
    int error = instance_start(function, NULL, true);
    if (error) {
        log_note(&function->log, "cannot start: %s", strerror(-error));
        trial_end(function, false);
    }
}

static void on_turn(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)timer, (void)events;
    while (running < MAX_TRIALS && !TAILQ_EMPTY(&queue))
        start(TAILQ_FIRST(&queue));
}

/* From the event loop, since whoever asks for a trial does not expect its end just yet. */
static void take_turn_soon(void)
{
    ev_timer_stop(EV_DEFAULT, &turn);
    ev_timer_init(&turn, on_turn, 0, 0);
    ev_timer_start(EV_DEFAULT, &turn);
}

void trial_request(struct function *function)
{
    function->trial = TRIAL_QUEUED;
    TAILQ_INSERT_TAIL(&queue, function, queued);
    take_turn_soon();
}

void trial_hurry(struct function *function)
{
    if (function->trial == TRIAL_QUEUED)
        start(function);
}

void trial_cancel(struct function *function)
{
    function->tried = NULL;
    if (function->trial != TRIAL_QUEUED)
        return;
    TAILQ_REMOVE(&queue, function, queued);
    function->trial = TRIAL_NONE;
}

void trial_end(struct function *function, bool has_initialised)
{
    void (*tried)(struct function *, bool) = function->tried;
    function->tried = NULL;
    function->trial = TRIAL_NONE;
    running--;
    take_turn_soon();
    scaler_look_soon(function);
    if (tried)
        tried(function, has_initialised);
}
