/* The runtime's start, and its line to the agent. */
#include "runtime/runtime.h"

static struct sure_link line;

static void ring_doorbell(struct sure_link *link)
{
    platform_ring(link->peer_seat);
}

bool agent_tell(enum sure_control_kind kind, const void *body, size_t size)
{
    return link_tell(&line, kind, body, size, clock_to_node(runtime.now));
}

static void reach_cell(uint32_t cell)
{
    if (cell >= SURE_CELLS)
        runtime_die("the agent named a cell outside the pool");
    platform_reach(cell * SURE_CELL_SIZE, SURE_CELL_SIZE);
}

static bool receive(void *body, size_t most, int *kind)
{
    struct sure_message message;
    int found = link_peek(&line, &message);
    if (!found)
        return false;
    if (found < 0 || message.buffer.count || message.body_size > most)
        runtime_die("its line to the agent is corrupt");
    if (message.status == SURE_CONTROL_START)
        clock_set(message.sent);
    else
        clock_catch_up(&message);
    __builtin_memcpy(body, message.body, message.body_size);
    link_consume(&line);
    *kind = message.status;
    return true;
}

static void obey(int kind, const struct sure_control *control)
{
    bool inbound = control->target == SURE_INBOUND;
    if (!inbound && control->target >= runtime.policy.target_count)
        runtime_die("the agent named an unknown function");
    if (kind == SURE_CONTROL_LINK_UP) {
        reach_cell(control->cell);
        reach_cell(control->peer_seat);
        inbound ? callee_link_up(control) : calls_link_up(control);
    } else if (inbound) {
        if (kind == SURE_CONTROL_LINK_DOWN)
            callee_link_down(control->cell);
    } else if (kind == SURE_CONTROL_POLICY) {
        runtime.policy.targets[control->target] = control->policy;
    } else {
        calls_hear(kind, control);
    }
}

void agent_poll(void)
{
    struct sure_control control;
    int kind;
    while (receive(&control, sizeof control, &kind)) {
        if (kind == SURE_CONTROL_GO)
            runtime.serving = true;
        else if (kind == SURE_CONTROL_STOP)
            runtime.stopping = true;
        else
            obey(kind, &control);
    }
    callee_tidy();
}

/* What is still in its rings it has never seen, so that goes to another instance. */
void agent_stop_if_drained(void)
{
    if (!runtime.stopping || !callee_is_idle() || !agent_tell(SURE_CONTROL_DRAINED, NULL, 0))
        return;
    runtime.serving = runtime.stopping = false;
    port_flush(&runtime.port);
}

void runtime_start(char *pool, uint32_t seat, uint64_t ticks_per_ms, struct sure_info *info)
{
    platform_reach(0, SURE_CELL_SIZE);
    platform_reach(seat * SURE_CELL_SIZE, SURE_CELL_SIZE);
    runtime.port = (struct sure_port){
        .pool.base = pool,
        .seat = &sure_cell_at(pool, seat)->seat,
        .ring_doorbell = ring_doorbell,
    };
    runtime.info = info;
    runtime.sidecar = (struct sidecar){&runtime.policy, &runtime.port.seat->counters};
    runtime.clock.scale = sure_clock_scale(ticks_per_ms);

    struct sure_control up = {.cell = seat, .peer = SURE_AGENT_ID, .peer_seat = SURE_AGENT_SEAT};
    link_open(&line, &runtime.port, &up, LINK_CALLEE);

    int kind;
    struct sure_start *policy = &runtime.policy;
    if (!receive(policy, sizeof *policy, &kind) || kind != SURE_CONTROL_START ||
        policy->concurrency > SURE_MAX_CONCURRENCY || policy->target_count > SURE_MAX_TARGETS ||
        policy->self >= policy->target_count)
        runtime_die("the agent did not start it properly");
    runtime.port.pool.self = policy->id;
    calls_start();

    info->copy_threshold = CONFIG_SURE_COPY_THRESHOLD;
    info->timeout = policy->targets[policy->self].timeout;
    info->max_body = policy->targets[policy->self].max_body;
    info->copied_quota = CONFIG_SURE_COPIED_QUOTA_MIB * SURE_MIB;
}
