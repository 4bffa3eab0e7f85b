/* A platform that checks what the runtime asks of it. */
#include "gate.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define TICK (30 * SURE_US)
#define MAX_IDLE_LOOKS 4096 /* at the clock, with no sleep, return or news between them */
#define MAX_SLEEPS 8
#define MAX_SCRUB (8 * SURE_MIB)

uint64_t fuzz_ticks(void);
extern char __start_runtime_bss[], __stop_runtime_bss[];
extern char __start_runtime_data[], __stop_runtime_data[];

char *gate_pool, *gate_function_memory;
jmp_buf gate_end;

static struct {
    bool shown[SURE_STEPS];
    uint32_t steps_reached, idle_looks, sleeps;
    uint64_t timer;
} state;

/* Not by memcpy, which the sanitizer would stop at the gaps that it puts between variables. */
static void copy_unchecked(void *to, const void *from, size_t size)
{
    __asm__ volatile("rep movsb" : "+D"(to), "+S"(from), "+c"(size) : : "memory");
}

void gate_platform_reset(void)
{
    static char *zeros, *data;
    size_t bss_size = __stop_runtime_bss - __start_runtime_bss;
    size_t data_size = __stop_runtime_data - __start_runtime_data;
    if (!data) {
        zeros = calloc(1, bss_size);
        data = malloc(data_size);
        copy_unchecked(data, __start_runtime_data, data_size);
    }
    copy_unchecked(__start_runtime_bss, zeros, bss_size);
    copy_unchecked(__start_runtime_data, data, data_size);
    madvise(gate_pool + SURE_STEPS_OFFSET, SURE_STEPS * SURE_STEP, MADV_DONTNEED);
    memset(&state, 0, sizeof state);
}

uint64_t fuzz_ticks(void)
{
    state.idle_looks = gate_let_node_act() ? 0 : state.idle_looks + 1;
    require(state.idle_looks < MAX_IDLE_LOOKS);
    return fuzz_now += TICK;
}

void platform_reach(size_t offset, size_t size)
{
    require(offset <= SURE_POOL_SIZE && size <= SURE_POOL_SIZE - offset);
    if (offset < SURE_STEPS_OFFSET)
        return;
    /* Wiping a huge buffer would take as long as thousands of runs. */
    uint32_t first = (offset - SURE_STEPS_OFFSET) / SURE_STEP;
    if (size > MAX_SCRUB && first < state.steps_reached)
        longjmp(gate_end, 1);
}

static bool is_held(uint32_t step)
{
    return pool_word(gate_pool, step) == (uint64_t)RUNTIME_ID << 32;
}

uint64_t platform_show(struct pool_span buffer, size_t size)
{
    require(size && buffer.count == pool_steps(size) && buffer.first <= SURE_STEPS - buffer.count);
    for (uint32_t step = buffer.first; step < buffer.first + buffer.count; step++) {
        require(is_held(step) && !state.shown[step]);
        state.shown[step] = true;
    }
    if (state.steps_reached < buffer.first + buffer.count)
        state.steps_reached = buffer.first + buffer.count;

    char *body = gate_pool + pool_offset(buffer);
    require(!memchr(body + size, PEER_BYTE, sure_round_up(size, SURE_PAGE) - size));
    return (uint64_t)body;
}

uint64_t platform_show_console(size_t offset)
{
    require(gate_pool + offset == (char *)&sure_cell_at(gate_pool, RUNTIME_SEAT)->console);
    return (uint64_t)gate_pool + offset;
}

void platform_hide(struct pool_span buffer)
{
    for (uint32_t step = buffer.first; step < buffer.first + buffer.count; step++) {
        require(state.shown[step]);
        state.shown[step] = false;
    }
}

void gate_check_window(void)
{
    uint32_t count = 0;
    for (uint32_t step = 0; step < state.steps_reached; step++) {
        require(!state.shown[step] || is_held(step));
        count += state.shown[step];
    }
    require(count * SURE_STEP <= CONFIG_SURE_BUFFER_QUOTA_MIB * SURE_MIB);
    state.idle_looks = state.sleeps = 0;
}

/* The sanitizer catches an address that the runtime follows without asking. */
bool platform_is_function_memory(uint64_t address, size_t size)
{
    uint64_t offset = address - (uint64_t)gate_function_memory;
    return offset < FUNCTION_MEMORY && size <= FUNCTION_MEMORY - offset;
}

void platform_ring(uint32_t seat)
{
    require(seat == SURE_AGENT_SEAT);
}

void platform_set_timer(uint64_t delay)
{
    state.timer = fuzz_now + delay;
}

void platform_sleep(void)
{
    require(sure_cell_at(gate_pool, RUNTIME_SEAT)->seat.sleep);
    gate_check_sleep();
    state.idle_looks = 0;
    if (gate_let_node_act())
        return;
    if (!state.timer || ++state.sleeps == MAX_SLEEPS)
        longjmp(gate_end, 1);
    if (fuzz_now < state.timer)
        fuzz_now = state.timer;
    state.timer = 0;
}

void platform_halt(void)
{
    const char *words = sure_cell_at(gate_pool, RUNTIME_SEAT)->seat.last_words;
    /* Only the function breaks rules here. */
    require(!strncmp(words, "it ", 3));
    longjmp(gate_end, 1);
}
