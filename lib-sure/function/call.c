/* Calls. Each keeps its request until it ends, in case that has to go again. */
#include "abi/store.h"
#include "abi/stream.h"
#include "abi/topic.h"
#include "function/library.h"

#include <errno.h>
#include <string.h>

static const char *app_name;
static char **function_names;
static int function_count;
static uint32_t calls_under_way;

void call_learn_names(char **names, int count)
{
    app_name = names[0];
    function_names = names + 1;
    function_count = count - 1;
}

int call_find_target(const char *name)
{
    if (!name)
        return -EINVAL;
    for (int i = 0; i < function_count; i++)
        if (name[0] == function_names[i][0] && !strcmp(name, function_names[i]))
            return i;
    const char *slash = strchr(name, '/');
    size_t length = strlen(app_name);
    if (!slash) {
        static bool logged[2];
        bool is_store = !strcmp(name, STORE_TARGET);
        function_log_once(&logged[is_store],
                          is_store ? "its call to the store was refused: it lacks `store: true`\n"
                                   : "its call failed: this app has no function of that name\n");
        return function_count;
    }
    if (slash != name + length || strncmp(name, app_name, length) != 0) {
        static bool logged;
        function_log_once(&logged,
                          "its call to another app was refused: that is not in its `calls`\n");
        return -EACCES;
    }
    return strchr(slash + 1, '/') ? function_count : call_find_target(slash + 1);
}

static void submit(struct call *call)
{
    struct sure_op *op = batch_add(call->kind, call->message);
    op->target = call->target;
    op->request = call->fiber->request;
    op->deadline = call->deadline;
    op->cookie = (uint64_t)call;
    op->origin = call->origin;
}

bool call_start(struct call *call)
{
    call->result = call->target < 0 ? call->target : calls_under_way == SURE_MAX_CALLS ? -EBUSY : 0;
    if (call->result)
        return false;
    calls_under_way++;
    submit(call);
    return true;
}

static void end(struct call *call, int result)
{
    calls_under_way--;
    call->result = result;
    call->stage = CALL_ENDED;
    if (call->ended) {
        call->ended(call);
        return;
    }
    /* A stream cannot wait for the other calls: they may be waiting for its place. */
    struct fiber *fiber = call->fiber;
    bool is_last = --fiber->calls_awaited == 0;
    if (fiber->awaits_calls &&
        (is_last || (!result && message_field(call->message, HEAD_STREAM)))) {
        fiber->awaits_calls = false;
        fiber_wake(fiber);
    }
}

void call_submitted(const struct sure_op *op)
{
    struct call *call = (struct call *)op->cookie;
    call->deadline = op->deadline;
    if (op->result)
        end(call, op->result);
}

void call_prefetch(const struct sure_event *event)
{
    __builtin_prefetch((const void *)event->cookie);
}

void call_ended(const struct sure_event *event)
{
    struct call *call = (struct call *)event->cookie;
    if (event->status == -ERESTART) {
        /* A follow-up would mean nothing to another instance. */
        if (call->kind != SURE_OP_CALL) {
            end(call, -ECONNRESET);
            return;
        }
        submit(call);
        /* These come newest first, and all are older than any that still waits. */
        if (topic_heads(call->message->headers, call->message->headers_size))
            batch_promote();
        return;
    }
    if (call->kind == SURE_OP_CALL)
        call->origin = event->origin;
    call->message->buffer = 0;
    message_destroy(call->message);
    call->message = event->status < 0 ? NULL : message_from_event(event);
    end(call, event->status < 0 ? event->status : call->message ? 0 : -ENOMEM);
}

sure_msg *call_take_reply(struct call *call)
{
    sure_msg *message = call->message;
    call->message = NULL;
    if (call->result && message)
        message_destroy(message);
    return call->result ? NULL : message;
}

void call_begin(struct call *call, int target, sure_msg *request, unsigned timeout_ms)
{
    *call = (struct call){
        .message = request,
        .fiber = current_fiber,
        .deadline = timeout_ms ? function_now() + timeout_ms * SURE_MS : SURE_NEVER,
        .target = request ? target : -EINVAL,
        .kind = SURE_OP_CALL,
    };
    if (request)
        message_disown(request, "sure_call was given");
    if (call_start(call))
        current_fiber->calls_awaited++;
    else
        call->stage = CALL_ENDED;
}

void call_await(void)
{
    current_fiber->awaits_calls = current_fiber->calls_awaited;
    if (current_fiber->awaits_calls)
        fiber_wait();
}

static int finish(struct call *call, sure_msg **reply)
{
    sure_msg *message = call_take_reply(call);
    if (!message)
        return call->result;
    message_own(message, &current_fiber->messages);
    int error = message->received_size ? connection_gather(call, message) : 0;
    if (error || !reply)
        sure_free(message);
    else
        *reply = message;
    return error;
}

sure_msg *call_and_wait(struct call *call, const char *function, sure_msg *request)
{
    call_begin(call, call_find_target(function), request, 0);
    call_await();
    return call_take_reply(call);
}

int sure_call(const char *function, sure_msg *request, sure_msg **reply)
{
    if (reply)
        *reply = NULL;
    if (!current_fiber)
        return -EINVAL;
    struct call call;
    call_begin(&call, call_find_target(function), request, 0);
    call_await();
    return finish(&call, reply);
}

static int fail_all(sure_task *tasks, size_t count, int error)
{
    for (size_t i = 0; i < count; i++) {
        sure_free(tasks[i].request);
        tasks[i].request = tasks[i].reply = NULL;
        tasks[i].error = error;
    }
    return error;
}

int sure_call_all(sure_task *tasks, size_t count)
{
    if (!current_fiber || count > SURE_MAX_CALLS)
        return fail_all(tasks, count, current_fiber ? -EBUSY : -EINVAL);
    struct call few[CALLS_ON_STACK];
    struct call *calls = count <= CALLS_ON_STACK ? few : message_memory(count * sizeof *calls);
    if (!calls)
        return fail_all(tasks, count, -ENOMEM);

    for (size_t i = 0; i < count; i++) {
        call_begin(&calls[i], call_find_target(tasks[i].function), tasks[i].request,
                   tasks[i].timeout_ms);
        tasks[i].request = tasks[i].reply = NULL;
    }
    /* Finishing one may wait, and others may end meanwhile. */
    for (size_t left = count, before = 0; left;) {
        if (left == before)
            call_await();
        before = left;
        for (size_t i = 0; i < count; i++) {
            if (calls[i].stage != CALL_ENDED)
                continue;
            calls[i].stage = CALL_FINISHED;
            tasks[i].error = finish(&calls[i], &tasks[i].reply);
            left--;
        }
    }

    int first_error = 0;
    for (size_t i = 0; i < count && !first_error; i++)
        first_error = tasks[i].error;
    if (calls != few)
        message_free_memory(calls, count * sizeof *calls);
    return first_error;
}
