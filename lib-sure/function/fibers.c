/*
 * Runs each request on a fiber, and crosses the gate when none can go on. A fiber whose handler has
 * returned serves the next request, so only requests that wait need a stack of their own.
 */
#include "function/connection.h"
#include "function/library.h"
#include "function/sanitizer.h"
#include "sure_language.h"

#include <errno.h>
#include <stdio.h>
#include <stdio_ext.h>

/* From switch.S. */
void fiber_switch(void **save, void *resume);
void *fiber_prepare(void *stack_top, void (*entry)(void));

/* The Itanium C++ ABI's state for a thread. Only a function that has C++ in it has these. */
struct exceptions {
    void *caught;
    unsigned uncaught;
};
__attribute__((weak, visibility("default"))) struct exceptions *__cxa_get_globals(void);
#pragma weak sure_language_wait

TAILQ_HEAD(fiber_list, fiber);

struct fiber *current_fiber;
static void *scheduler_stack_pointer;
static uint32_t fiber_count;
static bool crossing_is_wanted;

static struct fiber_list runnable = TAILQ_HEAD_INITIALIZER(runnable);
static struct fiber_list spare = TAILQ_HEAD_INITIALIZER(spare);
static struct fiber_list sleeping = TAILQ_HEAD_INITIALIZER(sleeping); /* soonest first */
static STAILQ_HEAD(, sure_msg) unstarted = STAILQ_HEAD_INITIALIZER(unstarted);

/* For the sanitizer: the stack that was left last. While a fiber runs, that is the scheduler's. */
static const void *left_bottom;
static size_t left_size;

static void arrive(void *sanitizer_state)
{
    if (sanitizer_is_present())
        __sanitizer_finish_switch_fiber(sanitizer_state, &left_bottom, &left_size);
}

static void switch_stack(void **save, void *next, const void *bottom, size_t size)
{
    void *sanitizer_state = NULL;
    if (sanitizer_is_present())
        __sanitizer_start_switch_fiber(&sanitizer_state, bottom, size);
    fiber_switch(save, next);
    arrive(sanitizer_state);
}

static void resume(const struct fiber *fiber)
{
    size_t size = function_info()->stack_size;
    switch_stack(&scheduler_stack_pointer, fiber->stack_pointer, fiber->stack_top - size, size);
}

static void leave(void)
{
    switch_stack(&current_fiber->stack_pointer, scheduler_stack_pointer, left_bottom, left_size);
}

/* Fibers share thread-local storage, so each takes its part of that along on its stack. */
void fiber_wait(void)
{
    int own_errno = errno;
    struct exceptions own = {0}, *shared = __cxa_get_globals ? __cxa_get_globals() : NULL;
    if (shared) {
        own = *shared;
        *shared = (struct exceptions){0};
    }
    if (sure_language_wait)
        sure_language_wait(leave);
    else
        leave();
    if (shared)
        *shared = own;
    errno = own_errno;
}

void fiber_wake(struct fiber *fiber)
{
    TAILQ_INSERT_TAIL(&runnable, fiber, entry);
}

void fibers_reply(uint32_t request, sure_msg *reply, int16_t status_without_reply)
{
    struct sure_op *op = batch_add(SURE_OP_REPLY, reply);
    op->request = request;
    if (!reply)
        op->status = status_without_reply;
}

void fiber_reply_early(sure_msg *reply)
{
    batch_add(SURE_OP_REPLY_EARLY, reply)->request = current_fiber->request;
    current_fiber->has_replied = true;
    current_fiber->deadline = function_now() + function_info()->timeout;
}

void fiber_renew(struct fiber *fiber)
{
    uint64_t deadline = function_now() + function_info()->timeout;
    if (deadline < fiber->deadline + SURE_MS / 8)
        return;
    fiber->deadline = deadline;
    batch_add(SURE_OP_RENEW, NULL)->request = fiber->request;
}

void sure_language_fail(void)
{
    if (!current_fiber)
        return;
    sure_conn *connection;
    LIST_FOREACH (connection, &current_fiber->connections, owned)
        if (!connection->error)
            connection->error = -ECONNRESET;
}

static void serve(void)
{
    arrive(NULL);
    for (struct fiber *fiber = current_fiber;; leave()) {
        sure_msg *request = fiber->message;
        fiber->request = request->request;
        fiber->deadline = request->deadline;
        message_own(request, &fiber->messages);
        fiber->has_replied = false;
        fiber->is_for_event = request->kind == SURE_REQUEST_EVENT;

        sure_msg *reply = listen_serve(request) ? NULL : sure_handle(request);

        while (!LIST_EMPTY(&fiber->connections))
            sure_close(LIST_FIRST(&fiber->connections));
        if (fiber->has_replied)
            reply = NULL;
        int16_t status = (int16_t)(reply ? reply->status : 500);
        if (fiber->is_for_event)
            reply = NULL; /* its publisher wants only the status */
        if (reply)
            message_disown(reply, "sure_handle returned");
        fibers_reply(fiber->request, reply, status);
        while (!LIST_EMPTY(&fiber->messages))
            sure_free(LIST_FIRST(&fiber->messages));
        TAILQ_INSERT_HEAD(&spare, fiber, entry);
    }
}

static struct fiber *spare_fiber(void)
{
    struct fiber *fiber = TAILQ_FIRST(&spare);
    if (fiber) {
        TAILQ_REMOVE(&spare, fiber, entry);
        return fiber;
    }
    char *top = function_stack(fiber_count);
    if (!top)
        return NULL;
    /* Staggered, or the tops of all stacks would compete for the same cache sets. */
    fiber = (struct fiber *)(top - fiber_count++ * 5 % 48 * 64UL) - 1;
    *fiber = (struct fiber){.stack_pointer = fiber_prepare(fiber, serve), .stack_top = top};
    return fiber;
}

void fibers_take_request(const struct sure_event *event)
{
    sure_msg *request = message_from_event(event);
    if (!request) {
        fibers_reply(event->request, NULL, 503);
        return;
    }
    request->request = event->request;
    request->deadline = event->deadline;
    STAILQ_INSERT_TAIL(&unstarted, request, queued);
}

static struct fiber *start_request(uint64_t now)
{
    struct fiber *fiber = NULL;
    for (sure_msg *request; (request = STAILQ_FIRST(&unstarted));) {
        bool wanted = now < request->deadline;
        if (wanted && !(fiber = spare_fiber()))
            return NULL;
        STAILQ_REMOVE_HEAD(&unstarted, queued);
        if (wanted) {
            fiber->message = request;
            return fiber;
        }
        fibers_reply(request->request, NULL, 504);
        message_destroy(request);
    }
    return NULL;
}

/* With many fibers, their stacks have left the cache and the TLB since they last ran. */
static void prefetch_next_runnable(void)
{
    const struct fiber *next = TAILQ_FIRST(&runnable);
    if (!next)
        return;
    for (int line = 0; line < 4; line++)
        __builtin_prefetch((char *)next->stack_pointer + 64L * line);
    const struct fiber *after = TAILQ_NEXT(next, entry);
    __builtin_prefetch(after);
}

/* Finishing what has been started comes first, but it may never end, so not for long. */
static struct fiber *next_fiber(uint64_t now)
{
    static uint64_t start_by;
    struct fiber *fiber;
    if (TAILQ_EMPTY(&runnable) || STAILQ_EMPTY(&unstarted) || now >= start_by) {
        start_by = now + SURE_MS;
        if ((fiber = start_request(now)))
            return fiber;
    }
    if (!(fiber = TAILQ_FIRST(&runnable)))
        return NULL;
    TAILQ_REMOVE(&runnable, fiber, entry);
    prefetch_next_runnable();
    return fiber;
}

void fiber_sleep(uint64_t wake_at)
{
    struct fiber *fiber = current_fiber, *before = TAILQ_LAST(&sleeping, fiber_list);
    /* A short sleep need not walk past all the connections that wait for their deadlines. */
    if (before && wake_at < TAILQ_FIRST(&sleeping)->wake_at)
        before = NULL;
    while (before && before->wake_at > wake_at)
        before = TAILQ_PREV(before, fiber_list, entry);
    if (before)
        TAILQ_INSERT_AFTER(&sleeping, before, fiber, entry);
    else
        TAILQ_INSERT_HEAD(&sleeping, fiber, entry);
    fiber->wake_at = wake_at;
    fiber->is_asleep = true;
    fiber_wait();
}

void fiber_rouse(struct fiber *fiber)
{
    if (!fiber->is_asleep)
        return;
    fiber->is_asleep = false;
    TAILQ_REMOVE(&sleeping, fiber, entry);
    fiber_wake(fiber);
}

void fiber_yield_if_overdue(void)
{
    if (!batch_is_overdue(function_now()))
        return;
    crossing_is_wanted = true;
    fiber_wake(current_fiber);
    fiber_wait();
}

int sure_sleep_ms(unsigned ms)
{
    uint64_t wanted = function_now() + ms * SURE_MS;
    if (!current_fiber) {
        batch_sleep(wanted);
        return 0;
    }
    /* A stream's deadline may move meanwhile. */
    uint64_t deadline;
    do {
        deadline = current_fiber->deadline;
        fiber_sleep(sure_min(wanted, deadline));
    } while (wanted >= deadline && deadline != current_fiber->deadline);
    return wanted < deadline ? 0 : -ETIMEDOUT;
}

static void wake_sleepers(uint64_t now)
{
    while (!TAILQ_EMPTY(&sleeping) && TAILQ_FIRST(&sleeping)->wake_at <= now)
        fiber_rouse(TAILQ_FIRST(&sleeping));
}

/* Runs fibers until none can go on, or a crossing is due. Returns when to be back at the latest. */
static uint64_t run_some(uint64_t now)
{
    crossing_is_wanted = false;
    wake_sleepers(now);
    while ((current_fiber = next_fiber(now))) {
        resume(current_fiber);
        current_fiber = NULL;
        if (TAILQ_EMPTY(&runnable) && STAILQ_EMPTY(&unstarted))
            break;
        now = function_now();
        if (crossing_is_wanted || batch_is_due(now))
            return 0;
    }
    return TAILQ_EMPTY(&sleeping) ? SURE_NEVER : TAILQ_FIRST(&sleeping)->wake_at;
}

void fibers_run(void)
{
    struct fiber *first = spare_fiber();
    TAILQ_INSERT_HEAD(&spare, first, entry);

    for (uint64_t wake_at = SURE_NEVER;;) {
        if (__fpending(stdout))
            fflush(stdout);
        wake_at = run_some(batch_cross(wake_at));
    }
}
