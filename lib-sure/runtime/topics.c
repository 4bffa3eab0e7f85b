/* The app's subscriptions, by which the function addresses its events and the sidecar checks them.
 */
#include "runtime/runtime.h"

#include "abi/topic.h"

/* Whatever it is given, enough zeros follow to end it. */
static char table[TOPIC_MAX_TABLE + 8];
static size_t table_size;

const char *topics_table(void)
{
    return table;
}

void topics_add(const char *more, size_t size)
{
    if (size > TOPIC_MAX_TABLE - table_size)
        runtime_die("the agent gave it too many subscriptions");
    __builtin_memcpy(table + table_size, more, size);
    table_size += size;
}

void topics_copy_out(const struct sure_op *op)
{
    __builtin_memcpy(function_memory(op->body, table_size), table, table_size);
}

const char *topics_of(const struct sure_message *call)
{
    if (!topic_heads(call->head, call->head_size))
        return NULL;
    const char *topic = call->head + sizeof HEAD_TOPIC, *end = topic;
    while (end < call->head + call->head_size && *end)
        end++;
    if (end == call->head + call->head_size || *topic == '$' || !topic_is_valid(topic, false))
        runtime_die("it passed the gate an event with a malformed topic");
    return topic;
}
