/* sure_call. A fiber keeps its request until the call ends, in case it has to go again. */
#include "function/library.h"

#include <errno.h>
#include <string.h>

static const char *app_name;
static char **function_names;
static int function_count;

void call_learn_names(char **names, int count)
{
    app_name = names[0];
    function_names = names + 1;
    function_count = count - 1;
}

/* The function's number. One past the last stands for a name that the app does not have. */
static int find_target(const char *name)
{
    for (int i = 0; i < function_count; i++)
        if (name[0] == function_names[i][0] && !strcmp(name, function_names[i]))
            return i;
    const char *slash = strchr(name, '/');
    size_t length = strlen(app_name);
    if (!slash)
        return function_count;
    if (slash != name + length || strncmp(name, app_name, length) != 0) {
        static bool logged;
        batch_log_once(&logged,
                       "its call to another app was refused: that is not in its `calls`\n");
        return -EACCES;
    }
    return strchr(slash + 1, '/') ? function_count : find_target(slash + 1);
}

static void submit(struct fiber *fiber, sure_msg *request)
{
    struct sure_op *op = batch_add(SURE_OP_CALL, request);
    op->target = fiber->target;
    op->request = fiber->request;
    op->deadline = fiber->call_deadline;
    op->cookie = (uint64_t)fiber;
}

void call_submitted(const struct sure_op *op)
{
    struct fiber *fiber = (struct fiber *)op->cookie;
    fiber->call_deadline = op->deadline;
    if (op->result) {
        fiber->result = op->result;
        fiber_wake(fiber);
    }
}

void call_ended(const struct sure_event *event)
{
    struct fiber *fiber = (struct fiber *)event->cookie;
    sure_msg *request = fiber->message;
    if (event->status == -ERESTART) {
        submit(fiber, request);
        return;
    }
    request->buffer = 0;
    message_destroy(request);
    fiber->message = event->status < 0 ? NULL : message_from_event(event);
    fiber->result = event->status < 0 ? event->status : fiber->message ? 0 : -ENOMEM;
    fiber_wake(fiber);
}

int sure_call(const char *function, sure_msg *request, sure_msg **reply)
{
    struct fiber *fiber = current_fiber;
    if (reply)
        *reply = NULL;
    if (!fiber || !request)
        return -EINVAL;
    message_disown(request, "sure_call was given");

    int target = function ? find_target(function) : -EINVAL;
    fiber->message = request;
    fiber->result = target;
    if (target >= 0) {
        fiber->target = target;
        fiber->call_deadline = SURE_NEVER;
        submit(fiber, request);
        fiber_wait();
    }

    /* What is left is the reply, or a request that never went. */
    if (!fiber->result && reply) {
        *reply = fiber->message;
        message_own(*reply, &fiber->messages);
    } else if (fiber->message) {
        message_destroy(fiber->message);
    }
    return fiber->result;
}
