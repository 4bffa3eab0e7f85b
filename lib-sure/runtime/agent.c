/* The runtime's start, and its line to the agent. */
#include "runtime/runtime.h"

static struct sure_link line;

static void ring_doorbell(struct sure_link *link)
{
    static uint32_t total_time;
    uint64_t began = sure_clock_read(&runtime.clock);
    platform_ring(link->peer_seat);
    runtime.info->doorbell_time = total_time += sure_clock_read(&runtime.clock) - began;
}

bool agent_tell(enum sure_control_kind kind, const void *body, size_t size)
{
    return link_tell(&line, kind, body, size, clock_to_node(runtime.now));
}

/* Half of the ring is left for what may not be lost. */
static bool send_entry(const struct sure_entry *entry)
{
    line.out.lap = SURE_RING_SIZE; /* turning round early would count as filling it */
    return line.out.position - ring_consumed(&line.out) < SURE_RING_SIZE / 2 &&
           agent_tell(SURE_CONTROL_ENTRY, entry, sizeof *entry);
}

static void reach_cell(uint32_t cell)
{
    if (cell >= SURE_CELLS)
        runtime_die("the agent named a cell outside the pool");
    platform_reach(cell * SURE_CELL_SIZE, SURE_CELL_SIZE);
}

/* Returns its kind, or 0 if there is none. */
static int receive(void *body, size_t most, size_t *size)
{
    struct sure_message message;
    int found = link_peek(&line, &message);
    if (!found)
        return 0;
    if (found < 0 || message.buffer.count || message.body_size > most)
        runtime_die("its line to the agent is corrupt");
    if (message.status == SURE_CONTROL_START)
        clock_set(message.sent);
    else
        clock_catch_up(&message);
    __builtin_memcpy(body, message.body, message.body_size);
    link_consume(&line);
    *size = message.body_size;
    return message.status;
}

static bool is_well_formed(struct sidecar_setting setting)
{
    bool at_start = true;
    for (size_t i = 0; i < setting.size; i++) {
        if (at_start && !setting.texts[i])
            return false;
        at_start = !setting.texts[i];
    }
    return at_start;
}

static void configure(const struct sure_setting *body, size_t size)
{
    struct sidecar_setting setting = {body->texts, size - offsetof(struct sure_setting, texts)};
    if (setting.size > SURE_MAX_SETTING || !is_well_formed(setting) ||
        !sidecar_configure(&runtime.sidecar, body->filter, setting))
        runtime_die("the agent gave it a setting that no filter takes");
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
    union {
        struct sure_control control;
        struct sure_setting setting;
    } body;
    size_t size;
    for (int kind; (kind = receive(&body, sizeof body, &size));) {
        if (kind == SURE_CONTROL_GO)
            runtime.serving = true;
        else if (kind == SURE_CONTROL_STOP)
            runtime.stopping = true;
        else if (kind == SURE_CONTROL_PAUSE || kind == SURE_CONTROL_RESUME)
            runtime.awaits_policy = kind == SURE_CONTROL_PAUSE;
        else if (kind == SURE_CONTROL_SETTING)
            configure(&body.setting, size);
        else if (kind == SURE_CONTROL_SUBSCRIBERS)
            topics_add((const char *)&body, size);
        else
            obey(kind, &body.control);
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
    runtime.sidecar = (struct sidecar){.policy = &runtime.policy,
                                       .pool = pool,
                                       .cell = sure_cell_at(pool, seat),
                                       .subscribers = topics_table(),
                                       .send_entry = send_entry};
    runtime.clock.scale = sure_clock_scale(ticks_per_ms);

    struct sure_control up = {.cell = seat, .peer = SURE_AGENT_ID, .peer_seat = SURE_AGENT_SEAT};
    link_open(&line, &runtime.port, &up, LINK_CALLEE);

    size_t size;
    struct sure_start *policy = &runtime.policy;
    if (receive(policy, sizeof *policy, &size) != SURE_CONTROL_START ||
        policy->concurrency > SURE_MAX_CONCURRENCY || policy->target_count > SURE_MAX_TARGETS ||
        policy->self >= policy->target_count)
        runtime_die("the agent did not start it properly");
    runtime.port.pool.self = policy->id;
    calls_start();

    info->console = info->doorbell_time = 0; /* a snapshot holds its seed's */
    info->copy_threshold = CONFIG_SURE_COPY_THRESHOLD;
    info->timeout = policy->targets[policy->self].timeout;
    info->max_body = policy->targets[policy->self].max_body;
    info->copied_quota = CONFIG_SURE_COPIED_QUOTA_MIB * SURE_MIB;
}
