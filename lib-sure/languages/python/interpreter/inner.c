/* The only file here that knows how the function's library lays out its structures. */
#include "binding.h"

#include "function/connection.h"

void inner_keep(sure_msg *message)
{
    static struct message_list kept;
    LIST_REMOVE(message, owned);
    LIST_INSERT_HEAD(&kept, message, owned);
}

const char *inner_head(const sure_msg *message, const char **end)
{
    *end = message->bytes + message->received_size;
    return message->bytes;
}

/* It is the first field of the request; see listen_serve. */
unsigned inner_port(const sure_conn *connection)
{
    return strtoul(connection->owner->message->bytes + sizeof HEAD_PORT, NULL, 10);
}
