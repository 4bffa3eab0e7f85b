/* HTTP/1.1. Standard input is the listening socket, and PROCESS_PORTS has the callees' ports. */
#include "../process.h"

#include <unistd.h>

void transport_start(void)
{
    server_start(STDIN_FILENO);
    client_start(getenv("PROCESS_PORTS"));
}

size_t transport_target_count(void)
{
    return client_target_count();
}

void transport_call(const struct sure_op *op)
{
    client_call(op);
}

void transport_reply(const struct sure_op *op)
{
    server_reply(op);
}

void transport_wait(int timeout_ms)
{
    loop_wait(timeout_ms);
}

bool transport_step(void)
{
    return loop_step();
}
