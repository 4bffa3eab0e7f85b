/* What the function-side library uses and nolibc lacks. Included before each of its files. */
#pragma once

#include <string.h>

/* nolibc buffers no output. */
#define setvbuf(stream, buffer, mode, size) ((void)0)

static inline void *mempcpy(void *to, const void *from, size_t size)
{
    return (char *)memcpy(to, from, size) + size;
}
