/* Bytes that grow. Zeroed is empty, and setting `size` to 0 keeps the memory for the next use. */
#pragma once

#include <err.h>
#include <stdlib.h>
#include <string.h>

struct bytes {
    char *data;
    size_t size, capacity;
};

static inline void bytes_reserve(struct bytes *bytes, size_t size)
{
    if (!bytes->data || size > bytes->capacity - bytes->size) {
        bytes->capacity = 2 * (bytes->size + size) + 256;
        char *grown = realloc(bytes->data, bytes->capacity);
        if (!grown)
            err(1, "cannot grow a buffer");
        bytes->data = grown;
    }
}

static inline void bytes_add(struct bytes *bytes, const void *data, size_t size)
{
    bytes_reserve(bytes, size);
    memcpy(bytes->data + bytes->size, data, size);
    bytes->size += size;
}

static inline void bytes_add_text(struct bytes *bytes, const char *text)
{
    bytes_add(bytes, text, strlen(text));
}

static inline void bytes_add_number(struct bytes *bytes, size_t number)
{
    char digits[20], *end = digits + sizeof digits, *first = end;
    do
        *--first = '0' + number % 10;
    while (number /= 10);
    bytes_add(bytes, first, end - first);
}
