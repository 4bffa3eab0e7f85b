/*
 * The real runtime, under a function that passes the gate anything. It touches only the function's
 * memory, shows it only what it owns, sends only what policy allows, and returns, sleeps or halts.
 */
#include "gate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MAX_OPS 64
#define MAX_REQUESTS (CONCURRENCY + SURE_FOLLOW_UPS(CONCURRENCY))
#define TICKS_PER_MS SURE_MS

/* The start of the function's memory. Events go in the rest. */
static struct memory {
    struct sure_batch batch;
    struct sure_op ops[MAX_OPS];
    char events[];
} * memory;

static const struct step *next_step, *end_of_steps;
static uint32_t op_count, open_count[2]; /* requests, and follow-ups */
static bool is_follow_up[MAX_REQUESTS];
static bool is_inside;
/* Once it has scribbled, its events may lie over its operations, so neither can be read back. */
static bool is_legible;

bool gate_let_node_act(void)
{
    if (!is_inside || next_step == end_of_steps || next_step->action % ACTIONS < PAUSE)
        return false;
    gate_node_act(next_step++);
    return true;
}

/* A reply that waits for room needs the caller's doorbell. */
void gate_check_sleep(void)
{
    for (uint32_t i = 0; is_legible && i < op_count; i++)
        if (sure_op_is_reply(&memory->ops[i]) && memory->ops[i].result == SURE_OP_PENDING)
            require(gate_node_owes_room());
}

static uint64_t address_at(uint64_t offset)
{
    return (uint64_t)memory + (int32_t)offset;
}

static void add_op(const struct step *step)
{
    if (op_count == MAX_OPS)
        return;
    memory->ops[op_count++] = (struct sure_op){
        .kind = step->action % ACTIONS,
        .result = SURE_OP_PENDING,
        .status = step->status,
        .target = step->who,
        .request = step->request,
        .buffer = step->buffer,
        .head_size = step->head_size,
        .body_size = step->size,
        .head = address_at(step->value >> 32),
        .body = address_at(step->value),
        .origin = step->status,
        .deadline = SURE_NEVER,
    };
}

/* Keeps those that are pending. */
static void check_ops(void)
{
    uint32_t count = op_count;
    op_count = 0;
    for (const struct sure_op *op = memory->ops; op < memory->ops + count; op++) {
        require(op->result <= SURE_OP_PENDING);
        /* An earlier buffer may have been freed again. */
        if (op == memory->ops + count - 1 && op->kind == SURE_OP_ALLOC && !op->result)
            require(!memchr((char *)op->body, PEER_BYTE, SURE_PAGE));
        if (op->kind == SURE_OP_REPLY && !op->result)
            open_count[is_follow_up[op->request]]--;
        if (op->result == SURE_OP_PENDING)
            memory->ops[op_count++] = *op;
    }
}

static void check_events(uint32_t room)
{
    require(memory->batch.event_size <= room);
    const struct sure_event *event;
    for (uint32_t at = 0; at < memory->batch.event_size; at += event->size) {
        event = (const struct sure_event *)(memory->events + at);
        size_t copied = event->buffer ? 0 : event->body_size;
        require(event->size >= sizeof *event + event->head_size + copied);
        require(event->size <= memory->batch.event_size - at);
        bool follows = event->kind == SURE_EVENT_FOLLOW_UP;
        if (event->kind == SURE_EVENT_REQUEST || follows) {
            require(event->request < MAX_REQUESTS && event->body_size <= MAX_BODY);
            require(++open_count[follows] <= (follows ? MAX_REQUESTS - CONCURRENCY : CONCURRENCY));
            is_follow_up[event->request] = follows;
        } else {
            require(event->kind == SURE_EVENT_OUTCOME && event->status);
        }
    }
}

/* With a size of 0 it gives all the room that it has, and with a value of 0 it does not wait. */
static void enter(const struct step *step)
{
    uint32_t room = FUNCTION_MEMORY - sizeof *memory - step->size;
    memory->batch = (struct sure_batch){
        .ops = (uint64_t)memory->ops,
        .events = (uint64_t)memory->events,
        .op_count = op_count,
        .event_room = room,
        .wake_at = step->value,
        .hold_requests = step->who,
    };
    for (; next_step < end_of_steps && next_step->action % ACTIONS == SCRIBBLE; next_step++) {
        fuzz_scribble(memory, sizeof *memory, next_step);
        is_legible = false;
    }
    is_legible &= !step->head_size;
    is_inside = true;
    runtime_gate(address_at(step->head_size));
    is_inside = false;

    gate_check_window();
    if (is_legible) {
        check_ops();
        check_events(room);
    } else {
        op_count = 0;
    }
}

void fuzz_run(const uint8_t *input, size_t size)
{
    static struct sure_info info;
    next_step = (const struct step *)input;
    end_of_steps = next_step + size / sizeof *next_step;
    op_count = open_count[false] = open_count[true] = 0;
    is_inside = false;
    is_legible = true;
    fuzz_now = SURE_SECOND;
    memset(memory, 0, sizeof *memory);
    gate_platform_reset();
    gate_node_start();
    runtime_start(gate_pool, RUNTIME_SEAT, TICKS_PER_MS, &info);

    if (!setjmp(gate_end)) {
        while (next_step < end_of_steps) {
            const struct step *step = next_step++;
            if (step->action % ACTIONS >= PAUSE)
                gate_node_act(step);
            else if (step->action % ACTIONS < ENTER)
                add_op(step);
            else
                enter(step);
        }
    }
    gate_node_read_all();
}

static const struct step wait = {ENTER, .value = SURE_NEVER};

/* A refusal overtakes a reply that waits for room, in each pass on the way to sleep. */
static void seed_overtaking(void)
{
    struct step steps[32] = {{REQUEST}, {REQUEST}, {REQUEST}, {REQUEST}, wait};
    size_t count = 5;
    for (uint16_t request = 0; request < 4; request++)
        steps[count++] = (struct step){SURE_OP_REPLY, 0, 200, request, .size = SURE_MAX_COPIED};
    for (steps[count++] = wait; count < 32; count++) {
        steps[count] = (struct step){REQUEST, .request = CONFIG_SURE_HOP_LIMIT + 1};
        fuzz_seed(steps, (count + 1) * sizeof *steps);
        steps[count] = (struct step){PAUSE};
    }
}

static void give_seeds(void)
{
    const uint32_t sizes[] = {10, SURE_MAX_COPIED + 1, SURE_STEP + 1};
    for (const uint32_t *size = sizes; size < sizes + 3; size++) {
        uint16_t buffer = *size > SURE_MAX_COPIED;
        const struct step request = {REQUEST, .size = *size, .head_size = 9};
        const struct step call = {SURE_OP_CALL, ALLOWED_TARGET, .buffer = buffer, .size = *size};
        const struct step reply = {SURE_OP_REPLY, .status = 200, .buffer = buffer, .size = *size};
        SEED(request, wait, call, wait, {PAUSE}, {READ, CALLEE}, {RESPOND, .size = *size}, reply,
             {ENTER});
        SEED(request, wait, call, wait, {PAUSE}, {LINK_DOWN, CALLEE}, call, wait, {HEAR}, {HEAR},
             {REFUSE}, {LINK_UP, CALLEE}, call, wait);
        SEED(request, wait, {SURE_OP_CALL, FORBIDDEN_TARGET, .buffer = buffer, .size = *size}, wait,
             {LINK_DOWN, CALLER}, reply, {ENTER});
        const struct step traced = {REQUEST, .size = *size,
                                    .head_size = (TRACE_MAX_STATE + 1) << 16};
        SEED(traced, wait, call, wait, {PAUSE}, {READ, CALLEE}, {FILTER}, {RESPOND, .size = *size},
             traced, wait, reply, wait, {HEAR}, {READ});
        SEED(request, wait, reply, {SURE_OP_ALLOC, .size = *size}, wait, {READ},
             {SURE_OP_ALLOC, .size = *size}, {SURE_OP_FREE, .buffer = 1}, wait);
    }
    const struct step largest = {SURE_OP_ALLOC, .size = SURE_MAX_BODY};
    SEED(largest, largest, largest, largest, largest, wait);
    SEED({SURE_OP_LOG, .size = SURE_MAX_LOG, .value = FUNCTION_MEMORY - SURE_MAX_LOG},
         {SURE_OP_READY}, wait, {HEAR}, {SURE_OP_EXIT}, wait);
    for (uint32_t field = 0; field < sizeof(struct sure_batch); field += sizeof(uint32_t))
        SEED({REQUEST}, {SURE_OP_READY}, {ENTER}, {SCRIBBLE, .status = 7, .size = field});
    const struct step last_reply = {SURE_OP_REPLY, .status = 200};
    SEED({REQUEST}, wait, {SURE_OP_REPLY_EARLY, .status = 200}, {SURE_OP_FOLLOW_UP, ALLOWED_TARGET},
         {ENTER}, {LINK_DOWN, OTHER_CALLER}, {ENTER}, {HEAR}, {HEAR}, {HEAR},
         {LINK_UP, OTHER_CALLER, .request = 1}, {REQUEST, OTHER_CALLER}, wait, {SURE_OP_RENEW},
         {SURE_OP_REPLY, .status = 200, .request = 1}, last_reply, {ENTER});
    seed_overtaking();
}

void fuzz_start(void)
{
    gate_pool = mmap(NULL, SURE_POOL_SIZE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    gate_function_memory = calloc(1, FUNCTION_MEMORY);
    require(gate_pool != MAP_FAILED && gate_function_memory);
    memory = (struct memory *)gate_function_memory;
    give_seeds();
}
