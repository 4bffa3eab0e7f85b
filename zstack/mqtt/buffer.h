/* A queue of bytes. Zeroed is empty, and holds no memory. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct buffer {
    char *memory;
    size_t start, end, capacity;
    bool has_failed; /* an append found no memory, so the rest means nothing */
};

bool buffer_grow(struct buffer *buffer, size_t more);
void buffer_discard(struct buffer *buffer);

static inline size_t buffer_size(const struct buffer *buffer)
{
    return buffer->end - buffer->start;
}

/* Of one that is not empty. */
static inline void *buffer_front(const struct buffer *buffer)
{
    return buffer->memory + buffer->start;
}

static inline void buffer_append(struct buffer *buffer, const void *data, size_t size)
{
    if (size && (size <= buffer->capacity - buffer->end || buffer_grow(buffer, size))) {
        memcpy(buffer->memory + buffer->end, data, size);
        buffer->end += size;
    }
}

static inline void buffer_consume(struct buffer *buffer, size_t size)
{
    buffer->start += size;
    if (buffer->start == buffer->end)
        buffer->start = buffer->end = 0;
}

/* Keeps the memory. */
static inline void buffer_clear(struct buffer *buffer)
{
    buffer->start = buffer->end = 0;
    buffer->has_failed = false;
}
