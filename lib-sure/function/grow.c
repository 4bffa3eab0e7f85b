/* Changing the size of a message's body. */
#include "function/library.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#define FIRST_CAPACITY (4 * SURE_KIB)

/* Makes room for `size` bytes, and enough more that a run of appends takes linear time. */
static int grow(sure_msg *message, size_t size, const void *extra, size_t extra_size)
{
    size_t threshold = function_info()->copy_threshold;
    size_t ample =
        message->capacity < FIRST_CAPACITY / 2 ? FIRST_CAPACITY : 2UL * message->capacity;
    /* A body that is small enough to be copied stays so: a buffer costs a crossing and 2 MiB. */
    ample = sure_min(ample, size <= threshold ? threshold : SURE_MAX_BODY);
    if (ample > size && !message_move_body(message, ample, extra, extra_size))
        return 0;
    return message_move_body(message, size, extra, extra_size);
}

int sure_resize(sure_msg *message, size_t size)
{
    if (!message)
        return -EINVAL;
    if (size > SURE_MAX_BODY)
        return -EMSGSIZE;
    if (message->buffer && size <= function_info()->copy_threshold && size <= message->size)
        return message_move_body(message, size, NULL, 0);

    bool moves = size > message->capacity;
    int error = moves ? grow(message, size, NULL, 0) : 0;
    if (error)
        return error;
    /* A new buffer comes zeroed. */
    if (size > message->size && !(moves && message->buffer))
        memset(message->data + message->size, 0, size - message->size);
    message->size = size;
    return 0;
}

int sure_append(sure_msg *message, const void *data, size_t size)
{
    if (!message || (!data && size))
        return -EINVAL;
    if (size > SURE_MAX_BODY - message->size)
        return -EMSGSIZE;
    if (message->size + size > message->capacity)
        return grow(message, message->size + size, data, size);
    if (size)
        memmove(message->data + message->size, data, size);
    message->size += size;
    return 0;
}

int sure_appendf(sure_msg *message, const char *format, ...)
{
    if (!message)
        return -EINVAL;
    /* Never in place, since an argument may point into the body. */
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (length < 0)
        return -EINVAL;
    if ((size_t)length < sizeof text)
        return sure_append(message, text, length);
    if ((size_t)length > SURE_MAX_BODY - message->size)
        return -EMSGSIZE;

    va_start(arguments, format);
    sure_msg *long_text = message_vprintf(format, arguments);
    va_end(arguments);
    int error = long_text ? sure_append(message, long_text->data, length) : -ENOMEM;
    sure_free(long_text);
    return error;
}
