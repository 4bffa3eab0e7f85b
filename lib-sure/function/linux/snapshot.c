/* The function's side of abi/snapshot.h. */
#include "abi/snapshot.h"
#include "function/linux/linux.h"

#include <stdio.h>
#include <stdlib.h>

/* Its offsets are in context.S. */
struct context {
    uint64_t stack_pointer, thread_pointer;
    uint32_t sse_control, x87_control;
};

void context_save(struct context *context, void (*stay)(void));

/* entry.S resumes this if it has a stack pointer. */
__attribute__((used)) struct context snapshot_context;

/* The node may freeze the memory at any moment from READY on, so only dead stack changes. */
static _Noreturn void await_freezing(void)
{
    struct sure_op ready = {.kind = SURE_OP_READY, .result = SURE_OP_PENDING};
    for (;;)
        batch_gate(
            &(struct sure_batch){.ops = (uint64_t)&ready, .op_count = 1, .wake_at = SURE_NEVER});
}

static void name_hot_memory(struct guest_seed *seed)
{
    extern char edata[]; /* libc is linked last, so its variables end .data */
    /* malloc's first call also makes system calls, which no clone then has to. */
    void *volatile next_block = malloc(SURE_PAGE / 2);
    const uint64_t variables = (uint64_t)&snapshot_context, data_end = (uint64_t)edata;
    const uint64_t hot[] = {
        (uint64_t)seed,
        (uint64_t)__builtin_frame_address(0),
        (uint64_t)function_stack(0) - 1,
        (uint64_t)__builtin_thread_pointer(),
        (uint64_t)next_block,
        (uint64_t)batch_memory(false),
        (uint64_t)batch_memory(true),
        variables,
        variables + SURE_PAGE,
        data_end - SURE_PAGE,
        data_end - 2 * SURE_PAGE,
    };
    for (size_t i = 0; i < sizeof hot / sizeof *hot; i++)
        seed->hot[i] = hot[i];
    free(next_block);
}

void function_offer_snapshot(void)
{
    struct guest_seed *seed = (struct guest_seed *)GUEST_SEED;
    if (!linux_is_in_vm || !seed->is_seed)
        return;
    fflush(NULL);
    name_hot_memory(seed);

    struct clock_moment frozen = clock_moment();
    context_save(&snapshot_context, await_freezing);

    clock_continue_from(frozen);
    linux_fill_random((char *)function_info()->random, sizeof function_info()->random);
}
