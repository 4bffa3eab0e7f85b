/* What lib-sure/function needs beneath it, from libc. */
#include "function/library.h"
#include "process.h"

#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#define STACK_SIZE (CONFIG_SURE_STACK_KIB * SURE_KIB)
#define CALIBRATION_MS 20

static struct sure_info info = {
    .copy_threshold = LARGEST_SMALL_BODY,
    .copied_quota = UINT32_MAX,
    .stack_size = STACK_SIZE,
    .timeout = SURE_MAX_TIMEOUT,
    .max_body = SURE_MAX_BODY,
};

struct sure_info *function_info(void)
{
    return &info;
}

char *function_stack(uint32_t index)
{
    (void)index;
    char *gap = mmap(NULL, 2 * STACK_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (gap == MAP_FAILED || mprotect(gap + STACK_SIZE, STACK_SIZE, PROT_READ | PROT_WRITE) < 0)
        err(1, "cannot map a stack");
    return gap + 2 * STACK_SIZE;
}

void *function_message_memory(size_t size)
{
    return malloc(size);
}

void function_free_message_memory(void *memory, size_t size)
{
    (void)size;
    free(memory);
}

static uint64_t ticks_per_ms(void)
{
    uint64_t began = loop_now(), first_tick = __builtin_ia32_rdtsc();
    usleep(CALIBRATION_MS * 1000);
    return (__builtin_ia32_rdtsc() - first_tick) * SURE_MS / (loop_now() - began);
}

__attribute__((constructor)) static void start(void)
{
    /* Or malloc hands a burst's memory back to the kernel, and faults it in for the next. */
    mallopt(M_TRIM_THRESHOLD, SURE_GIB);
    info.gate = (uint64_t)gate_cross;
    info.clock.scale = sure_clock_scale(ticks_per_ms());
    broker_start(getenv("PROCESS_BROKER"));
    storage_start(getenv("PROCESS_STORE"));
}
