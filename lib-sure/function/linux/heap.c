/*
 * Hands out the heap's pages: to brk from the bottom, to mmap from the top, and to fibers' stacks.
 * The heap is mapped whole from the start, so none of this crosses the gate.
 *
 * libc calls in here before it has resolved its string functions, so this file uses none.
 */
#include "function/linux/linux.h"
#include "function/native/native.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>

#define NONE SIZE_MAX

/* Two bitmaps at the heap's start. A page that has been given back needs zeroing before reuse. */
static uint64_t *taken, *stale;
static size_t page_count, pages_taken;
static size_t stacks_floor; /* mmap keeps below the stacks' pages while it can */
static size_t break_floor;
static uintptr_t program_break;

static size_t message_bytes;
static bool allocating_message;

static size_t pages_in(size_t size)
{
    return size / SURE_PAGE + (size % SURE_PAGE != 0);
}

static uintptr_t address_of(size_t page)
{
    return GUEST_HEAP + page * SURE_PAGE;
}

static bool is_set(const uint64_t *bitmap, size_t page)
{
    return bitmap[page / 64] >> page % 64 & 1;
}

static void zero_page(size_t page)
{
    uintptr_t address = address_of(page);
    size_t size = SURE_PAGE;
    __asm__ volatile("rep stosb" : "+D"(address), "+c"(size) : "a"(0) : "memory");
}

static bool within_budget(size_t count)
{
    size_t budget = pages_in(function_info()->heap_budget + message_bytes);
    return allocating_message || pages_taken + count <= budget;
}

static bool take(size_t first, size_t count)
{
    if (count > page_count - first || !within_budget(count))
        return false;
    for (size_t page = first; page < first + count; page++)
        if (is_set(taken, page))
            return false;
    for (size_t page = first; page < first + count; page++) {
        if (is_set(stale, page))
            zero_page(page);
        taken[page / 64] |= 1UL << page % 64;
    }
    pages_taken += count;
    return true;
}

static void give_back(size_t first, size_t count)
{
    for (size_t page = first; page < first + count; page++) {
        pages_taken -= is_set(taken, page);
        taken[page / 64] &= ~(1UL << page % 64);
        stale[page / 64] |= 1UL << page % 64;
    }
}

/* The highest run of free pages that ends at or below `ceiling`. */
static size_t find_downwards(size_t ceiling, size_t count)
{
    size_t run = 0;
    for (size_t page = ceiling; page-- > 0;) {
        if (page % 64 == 63 && taken[page / 64] == UINT64_MAX)
            page -= 63;
        run = is_set(taken, page) ? 0 : run + 1;
        if (run == count)
            return page;
    }
    return NONE;
}

static size_t find_free(size_t count)
{
    size_t first = find_downwards(stacks_floor, count);
    if (first != NONE || (first = find_downwards(page_count, count)) == NONE)
        return first;
    /* It has to reach into the stacks' pages. Those of the highest stacks are needed last. */
    while (!is_set(taken, first - 1))
        first--;
    return first;
}

/* Finds the pages of a range that mmap could have returned. */
static bool find_range(uintptr_t address, size_t size, size_t *first, size_t *count)
{
    *first = (address - GUEST_HEAP) / SURE_PAGE;
    *count = pages_in(size);
    return address % SURE_PAGE == 0 && *first >= break_floor && *first < page_count &&
           *count <= page_count - *first;
}

void heap_start(void)
{
    const struct sure_info *info = function_info();
    page_count = info->heap_size / SURE_PAGE;
    size_t words = page_count / 64 + 1;
    taken = (uint64_t *)GUEST_HEAP;
    stale = taken + words;
    break_floor = pages_in(2 * words * sizeof *taken);
    program_break = address_of(break_floor);
    stacks_floor = page_count - info->stack_count * pages_in(info->stack_size);
    take(0, break_floor);
    /* The first stack now, so that a request can run however much sure_init allocates. */
    take(page_count - pages_in(info->stack_size), pages_in(info->stack_size));
}

long heap_brk(uintptr_t end)
{
    if (end < address_of(break_floor))
        return (long)program_break;
    size_t old_top = pages_in(program_break - GUEST_HEAP), new_top = pages_in(end - GUEST_HEAP);
    if (new_top < old_top)
        give_back(new_top, old_top - new_top);
    if (new_top <= old_top || take(old_top, new_top - old_top))
        program_break = end;
    return (long)program_break;
}

long heap_map(uintptr_t address, size_t size, long protection, long flags)
{
    if (protection & PROT_EXEC)
        return -EACCES;
    size_t first, count = pages_in(size);
    if (!count)
        return -EINVAL;

    if (flags & MAP_FIXED) {
        if (!find_range(address, size, &first, &count))
            return -ENOMEM;
        give_back(first, count);
    } else if (!within_budget(count) || (first = find_free(count)) == NONE) {
        static bool logged;
        function_log_once(&logged, "it has used up its `memory`\n");
        return -ENOMEM;
    }
    return take(first, count) ? (long)address_of(first) : -ENOMEM;
}

long heap_unmap(uintptr_t address, size_t size)
{
    size_t first, count;
    if (!find_range(address, size, &first, &count))
        return -EINVAL;
    give_back(first, count);
    return 0;
}

/* Only in place. realloc moves the block itself when this fails. */
long heap_remap(uintptr_t address, size_t old_size, size_t new_size, long flags)
{
    size_t first, count, new_count = pages_in(new_size);
    if (!find_range(address, old_size, &first, &count) || !new_count || (flags & ~MREMAP_MAYMOVE))
        return -EINVAL;
    if (new_count < count)
        give_back(first + new_count, count - new_count);
    return new_count <= count || take(first + count, new_count - count) ? (long)address : -ENOMEM;
}

long heap_advise(uintptr_t address, size_t size, long advice)
{
    size_t first, count;
    if (advice != MADV_DONTNEED)
        return 0;
    if (!find_range(address, size, &first, &count))
        return -EINVAL;
    for (size_t page = first; page < first + count; page++)
        zero_page(page);
    return 0;
}

uint64_t heap_stack_top(uint32_t index)
{
    return native_shift + GUEST_STACKS + (index + 1UL) * 2 * function_info()->stack_size;
}

static bool take_stack(uint32_t index)
{
    const struct sure_info *info = function_info();
    if (!linux_is_in_vm)
        return native_map(heap_stack_top(index) - info->stack_size, info->stack_size);
    size_t count = pages_in(info->stack_size);
    return index < info->stack_count && take(page_count - (index + 1) * count, count);
}

char *function_stack(uint32_t index)
{
    return !index || take_stack(index) ? (char *)heap_stack_top(index) : NULL;
}

void *function_message_memory(size_t size)
{
    /* malloc is a leaf to the compiler, which would otherwise drop the stores around it. */
    *(volatile bool *)&allocating_message = true;
    void *memory = linux_is_in_vm ? malloc(size) : native_message_memory(size, message_bytes);
    *(volatile bool *)&allocating_message = false;
    message_bytes += memory ? size : 0;
    return memory;
}

void function_free_message_memory(void *memory, size_t size)
{
    free(memory);
    message_bytes -= size;
}
