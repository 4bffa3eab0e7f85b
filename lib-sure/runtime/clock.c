/*
 * Relates the guest's clock to the node's, which is the host's CLOCK_MONOTONIC. Ours runs slow, so
 * the skew only ever needs to grow, and the send times of messages say by how much.
 */
#include "runtime/runtime.h"

void clock_set(uint64_t node_now)
{
    const struct sure_seat *agent = &sure_cell_at(runtime.port.pool.base, SURE_AGENT_SEAT)->seat;
    runtime.now = sure_clock_read(&runtime.clock);
    runtime.skew = node_now - runtime.now;
    runtime.clock.wall_offset =
        runtime.skew + atomic_load_explicit(&agent->wall_offset, memory_order_relaxed);
    runtime.info->clock = runtime.clock;
}

void clock_catch_up(const struct sure_message *message)
{
    if (message->sent <= clock_to_node(runtime.now))
        return;
    /* It may just have been sent since this pass began. */
    runtime.now = sure_clock_read(&runtime.clock);
    if (message->sent > clock_to_node(runtime.now))
        clock_set(message->sent);
}

uint64_t clock_to_node(uint64_t time)
{
    return time + runtime.skew;
}

uint64_t clock_from_node(uint64_t time)
{
    return time > clock_to_node(runtime.now) ? time - runtime.skew : runtime.now;
}
