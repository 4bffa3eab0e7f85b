/* Fibers' stacks and copied messages, from Unikraft's allocator. */
#include "function/library.h"
#include "platform/unikraft/pages.h"

#include <stdlib.h>
#include <uk/alloc.h>
#include <uk/assert.h>

#define STACK_SIZE (CONFIG_SURE_STACK_KIB * SURE_KIB)

/* A stack is used through a second view, above a gap, so that an overflow faults. */
char *function_stack(uint32_t index)
{
    uint64_t bottom = GUEST_STACKS + (2 * index + 1) * STACK_SIZE;
    struct uk_alloc *allocator = uk_alloc_get_default();
    void *pages = uk_palloc(allocator, STACK_SIZE / SURE_PAGE);
    if (pages && pages_map(bottom, STACK_SIZE, (uint64_t)pages | PTE_DATA))
        return (char *)bottom + STACK_SIZE;
    if (!index)
        UK_CRASH("sure_init has left no memory for a stack\n");
    if (pages)
        uk_pfree(allocator, pages, STACK_SIZE / SURE_PAGE);
    return NULL;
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
