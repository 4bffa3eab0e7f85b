#include "mqtt/buffer.h"

#include <stdlib.h>

#define MIN_CAPACITY 512

bool buffer_grow(struct buffer *buffer, size_t more)
{
    size_t size = buffer_size(buffer);
    if (buffer->start)
        memmove(buffer->memory, buffer_front(buffer), size);
    buffer->start = 0;
    buffer->end = size;

    /* With room to spare, so that a queue that stays nearly full is not moved for each append. */
    size_t capacity = size + more + size / 2 + MIN_CAPACITY;
    if (capacity <= buffer->capacity)
        return true;
    char *memory = realloc(buffer->memory, capacity);
    if (!memory) {
        buffer->has_failed = true;
        return false;
    }
    buffer->memory = memory;
    buffer->capacity = capacity;
    return true;
}

void buffer_discard(struct buffer *buffer)
{
    free(buffer->memory);
    *buffer = (struct buffer){0};
}
