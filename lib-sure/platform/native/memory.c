/*
 * The pool is mapped twice under the gate: whole, with the runtime's key, and as the function's
 * window, where only the pages of the buffers that it holds are open.
 */
#include "platform/native/native.h"

#include <sys/mman.h>

#define READ_WRITE (PROT_READ | PROT_WRITE)
#define STEPS_SIZE (SURE_POOL_SIZE - SURE_STEPS_OFFSET)

static uint64_t layout_shift;
static bool has_window;

static long map_pool(uint64_t address, size_t offset, size_t size, int protection)
{
    long result = SYSCALL(mmap, address, size, protection, MAP_SHARED | MAP_FIXED_NOREPLACE,
                          NATIVE_POOL, offset);
    /* A core dump would fill in all of the sparse pool. */
    return result < 0 ? result : SYSCALL(madvise, address, size, MADV_DONTDUMP);
}

int memory_start(uint64_t shift, bool gated)
{
    layout_shift = shift;
    has_window = gated;
    long error = map_pool(shift + GUEST_POOL, 0, SURE_POOL_SIZE, READ_WRITE);
    if (!error && gated)
        error =
            SYSCALL(pkey_mprotect, shift + GUEST_POOL, SURE_POOL_SIZE, READ_WRITE, MPK_RUNTIME_KEY);
    if (!error && gated)
        error = map_pool(shift + GUEST_WINDOW, SURE_STEPS_OFFSET, STEPS_SIZE, PROT_NONE);
    SYSCALL(close, NATIVE_POOL);
    return (int)error;
}

void platform_reach(size_t offset, size_t size)
{
    (void)offset, (void)size; /* all of it is mapped */
}

static uint64_t protect(struct pool_span buffer, size_t size, int protection)
{
    uint64_t address = layout_shift + GUEST_WINDOW + buffer.first * SURE_STEP;
    if (SYSCALL(mprotect, address, size, protection))
        runtime_die("Linux would not change the protection of one of its messages");
    return address;
}

uint64_t platform_show(struct pool_span buffer, size_t size)
{
    return has_window ? protect(buffer, size, READ_WRITE)
                      : layout_shift + GUEST_POOL + pool_offset(buffer);
}

uint64_t platform_show_console(size_t offset)
{
    (void)offset;
    return 0; /* a process prints to a pipe */
}

void platform_hide(struct pool_span buffer)
{
    if (has_window)
        protect(buffer, buffer.count * SURE_STEP, PROT_NONE);
}

/* Linux and the sanitizers put the function's memory on both sides of ours. */
bool platform_is_function_memory(uint64_t address, size_t size)
{
    uint64_t ours = layout_shift + GUEST_WINDOW;
    return address < ours ? size <= ours - address
                          : address >= layout_shift + GUEST_KERNEL_POOL && size <= ~address;
}
