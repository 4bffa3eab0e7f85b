/*
 * Imports leave small free blocks all over the heap. A clone that used them would copy a page of
 * the snapshot for each, so they are used up beforehand, and what it allocates lies together.
 */
#include "binding.h"

#include <malloc.h>

/* Those of Objects/obmalloc.c. */
#define STEP 16
#define LARGEST_POOLED 512
#define POOL_SIZE (16 << 10)

/* A pool that hands out a run of adjacent blocks from its start is a new one. */
static void fill_pools(size_t size)
{
    char *last = NULL;
    for (size_t run = 0; run < POOL_SIZE / 2;) {
        char *block = PyObject_Malloc(size);
        if (!block)
            return;
        run = block == last + size ? run + size : 0;
        last = block;
    }
}

static void fill_bins(size_t size)
{
    for (char *top = sbrk(0) - mallinfo2().keepcost, *block; (block = malloc(size)) && block < top;)
        __asm__ volatile("" ::"r"(block));
}

void holes_fill(void)
{
    for (size_t size = STEP; size <= LARGEST_POOLED; size += STEP)
        fill_pools(size);
    for (size_t size = 4096; size; size -= STEP)
        fill_bins(size - 8);
}
