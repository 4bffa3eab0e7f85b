#include "buffer.h"

#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/param.h>

#define HUGE_PAGE (2UL << 20)
#define MAX_BUFFERS 1024

static struct buffer {
    char *data;
    size_t size;
    unsigned holders;
} buffers[MAX_BUFFERS];

uint32_t buffer_take(size_t size)
{
    size = roundup(size, HUGE_PAGE);
    struct buffer *buffer = buffers + 1;
    while (buffer->data && (buffer->holders || buffer->size < size))
        if (++buffer == buffers + MAX_BUFFERS)
            errx(1, "too many large bodies");
    if (!buffer->data) {
        *buffer = (struct buffer){.data = aligned_alloc(HUGE_PAGE, size), .size = size};
        if (!buffer->data)
            err(1, "cannot allocate a body");
        madvise(buffer->data, size, MADV_HUGEPAGE); /* where the machine has them */
    }
    buffer->holders = 1;
    return buffer - buffers;
}

char *buffer_data(uint32_t handle)
{
    return buffers[handle].data;
}

void buffer_hold(uint32_t handle)
{
    buffers[handle].holders++;
}

void buffer_release(uint32_t handle)
{
    if (handle)
        buffers[handle].holders--;
}
