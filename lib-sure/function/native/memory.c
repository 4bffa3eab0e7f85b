/* The manifest's `memory`, as RLIMIT_DATA: that covers static data, brk, mmap and fibers' stacks.
 */
#include "function/native/native.h"

#include "function/sanitizer.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>

/* The limit follows the messages in steps of this, which saves a system call for most. */
#define LIMIT_STEP SURE_MIB

static size_t own_budget;
static struct rlimit limit;

static bool set_limit(rlim_t bytes)
{
    /* A sanitizer's shadow memory would count. */
    bytes = sure_min(sanitizer_is_present() ? RLIM_INFINITY : bytes, limit.rlim_max);
    if (bytes == limit.rlim_cur)
        return true;
    limit.rlim_cur = bytes;
    return setrlimit(RLIMIT_DATA, &limit) == 0;
}

bool native_limit_memory(size_t budget)
{
    own_budget = budget;
    return getrlimit(RLIMIT_DATA, &limit) == 0 && set_limit(budget);
}

bool native_map(uint64_t address, size_t size)
{
    return mmap((void *)address, size, PROT_READ | PROT_WRITE,
                MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) != MAP_FAILED;
}

void *native_message_memory(size_t size, size_t held)
{
    void *memory = malloc(size);
    if (!memory && set_limit(RLIM_INFINITY))
        memory = malloc(size);
    set_limit(own_budget + (held + size) / LIMIT_STEP * LIMIT_STEP);
    return memory;
}
