#include "rpc.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool complain(struct problem *problem, int status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    *problem = (struct problem){.status = status};
    vsnprintf(problem->sentence, sizeof problem->sentence, format, arguments);
    va_end(arguments);
    return false;
}

static bool explain(struct problem *problem, const sure_task *task)
{
    if (!task->error && sure_status(task->reply) != 200 && sure_size(task->reply))
        return complain(problem, sure_status(task->reply), "%.*s", (int)sure_size(task->reply),
                        (const char *)sure_data(task->reply));
    complain(problem, 503, "Our %s service is not answering.", task->function);
    problem->in_doubt = task->error != -EBUSY && task->error != -EAGAIN;
    return false;
}

bool rpc_all(struct problem *problem, const struct rpc *rpcs)
{
    size_t count = 1;
    while (count < MAX_RPCS && rpcs[count].function)
        count++;
    sure_task tasks[count];
    for (size_t i = 0; i < count; i++)
        tasks[i] = (sure_task){.function = rpcs[i].function, .request = rpcs[i].request};
    sure_call_all(tasks, count);

    bool succeeded = true;
    for (size_t i = 0; i < count; i++) {
        if (tasks[i].error || sure_status(tasks[i].reply) != 200 ||
            !unpack(tasks[i].reply, rpcs[i].reply, rpcs[i].shape)) {
            memset(rpcs[i].reply, 0, rpcs[i].shape->size);
            if (succeeded && !rpcs[i].optional)
                succeeded = explain(problem, &tasks[i]);
        }
        sure_free(tasks[i].reply);
    }
    return succeeded;
}

struct rpc cart_rpc(uint32_t operation, const char *session, const struct items *items,
                    struct items *reply)
{
    struct cart_request request = {.operation = operation};
    SET_TEXT(request.session, session);
    if (items)
        request.items = *items;
    return RPC("cart", &request, reply);
}

struct rpc convert_rpc(const struct prices *usd, const char *currency, struct prices *reply)
{
    struct currency_request request = {.operation = CURRENCY_CONVERT, .usd = *usd};
    SET_TEXT(request.to, currency);
    return RPC("currency", &request, reply);
}

struct prices prices_of(const struct products *products)
{
    struct prices prices = {.count = products->count};
    for (uint32_t i = 0; i < products->count; i++)
        prices.at[i] = products->at[i].usd;
    return prices;
}
