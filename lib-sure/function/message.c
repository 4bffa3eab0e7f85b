/* A message's memory and its owner. */
#include "function/library.h"
#include "function/sanitizer.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Most messages fit one size of block, and a batch frees more of them than malloc keeps handy. */
#define SMALL_BLOCK 384
#define MAX_CACHED 1024

static sure_msg *cache;
static size_t cached;
static size_t memory_used;

void *message_memory(size_t size)
{
    static bool logged;
    if (memory_used + size > function_info()->copied_quota) {
        function_log_once(&logged, "its small messages have reached their quota\n");
        return NULL;
    }
    void *memory = function_message_memory(size);
    memory_used += memory ? size : 0;
    return memory;
}

void message_free_memory(void *memory, size_t size)
{
    if (!memory)
        return;
    function_free_message_memory(memory, size);
    memory_used -= size;
}

bool message_memory_is_tight(void)
{
    return memory_used > function_info()->copied_quota / 2;
}

static sure_msg *create(size_t head_size, size_t copied)
{
    /* The body is aligned as malloc would align it, and has room for sure_printf's NUL. */
    size_t body_offset = (head_size + 15) & ~15UL;
    size_t block_size = sizeof(sure_msg) + body_offset + copied + 1;
    /* A sanitizer sees more where each message has a block of its own, of just its size. */
    if (block_size <= SMALL_BLOCK && !sanitizer_is_present())
        block_size = SMALL_BLOCK;

    sure_msg *message = cache;
    if (block_size == SMALL_BLOCK && cache) {
        cache = message->queued.stqe_next;
        cached--;
    } else if (!(message = message_memory(block_size))) {
        return NULL;
    }
    *message = (sure_msg){
        .data = message->bytes + body_offset,
        .size = copied,
        .capacity = sure_min(block_size - sizeof(sure_msg) - body_offset - 1,
                             function_info()->copy_threshold),
        .received_size = head_size,
        .block_size = block_size,
        .status = 200,
    };
    if (message->capacity < copied) /* the sender's threshold is not ours to trust */
        message->capacity = copied;
    message->data[copied] = 0;
    return message;
}

static void free_buffer(uint32_t buffer)
{
    if (buffer)
        batch_add(SURE_OP_FREE, NULL)->buffer = buffer;
}

static void free_grown_body(sure_msg *message)
{
    if (message->has_grown)
        message_free_memory(message->data, message->capacity + 1UL);
}

void message_destroy(sure_msg *message)
{
    uint32_t buffer = message->buffer;
    message_free_memory(message->headers, message->headers_size);
    if (message->decoded)
        form_free_decoded(message->decoded);
    free_grown_body(message);
    if (message->block_size == SMALL_BLOCK && cached < MAX_CACHED && !sanitizer_is_present()) {
        message->queued.stqe_next = cache;
        cache = message;
        cached++;
    } else {
        message_free_memory(message, message->block_size);
    }
    free_buffer(buffer);
}

sure_msg *message_from_event(const struct sure_event *event)
{
    const char *head = (const char *)(event + 1);
    sure_msg *message = create(event->head_size, event->buffer ? 0 : event->body_size);
    if (!message) {
        free_buffer(event->buffer);
        return NULL;
    }
    if (event->head_size)
        memcpy(message->bytes, head, event->head_size);
    if (event->buffer) {
        message->buffer = event->buffer;
        message->data = (char *)event->body;
        message->size = message->capacity = event->body_size;
    } else {
        memcpy(message->data, head + event->head_size, event->body_size);
    }
    if (event->kind == SURE_EVENT_OUTCOME)
        message->status = event->status;
    else
        message->kind = event->status;
    return message;
}

void message_describe(const sure_msg *message, struct sure_op *op)
{
    op->status = message->status;
    op->buffer = message->buffer;
    op->head = (uint64_t)message->headers;
    op->head_size = message->headers_size;
    op->body = (uint64_t)message->data;
    op->body_size = message->size;
}

void message_own(sure_msg *message, struct message_list *owner)
{
    LIST_INSERT_HEAD(owner, message, owned);
    message->has_owner = true;
    if (sanitizer_is_present())
        __asan_unpoison_memory_region(message->data, message->size + 1UL); /* and the NUL */
}

void message_disown(sure_msg *message, const char *use)
{
    if (!message->has_owner) {
        fprintf(stderr, "%s a message that had already been sent or freed\n", use);
        abort();
    }
    LIST_REMOVE(message, owned);
    message->has_owner = false;
    if (sanitizer_is_present())
        __asan_poison_memory_region(message->data, message->size);
}

/* A copied body is left as it was found. `room` is its size, or 1 more. */
static sure_msg *allocate(size_t size, size_t room)
{
    if (!current_fiber || size > SURE_MAX_BODY)
        return NULL;
    bool copied = size <= function_info()->copy_threshold;
    sure_msg *message = create(0, copied ? size : 0);
    if (!message)
        return NULL;

    if (!copied) {
        struct sure_op op = {.kind = SURE_OP_ALLOC, .body_size = room};
        if (batch_run(&op)) {
            message_destroy(message);
            return NULL;
        }
        message->buffer = op.buffer;
        message->data = (char *)op.body;
        message->size = message->capacity = size;
    }
    message_own(message, &current_fiber->messages);
    return message;
}

int message_move_body(sure_msg *message, size_t capacity, const void *extra, size_t extra_size)
{
    struct sure_op op = {.kind = SURE_OP_ALLOC, .body_size = capacity};
    char *data;
    if (capacity <= function_info()->copy_threshold)
        data = message_memory(capacity + 1);
    else
        data = batch_run(&op) ? NULL : (char *)op.body;
    if (!data)
        return -ENOMEM;
    if (sanitizer_is_present())
        __asan_unpoison_memory_region(data, capacity);

    size_t kept = sure_min(message->size, capacity);
    memcpy(data, message->data, kept);
    if (extra_size)
        memcpy(data + kept, extra, extra_size);
    free_grown_body(message);
    free_buffer(message->buffer);
    message->data = data;
    message->size = kept + extra_size;
    message->capacity = capacity;
    message->buffer = op.buffer;
    message->has_grown = !op.buffer;
    return 0;
}

sure_msg *sure_alloc(size_t size)
{
    sure_msg *message = allocate(size, size);
    if (message && !message->buffer)
        memset(message->data, 0, size);
    return message;
}

sure_msg *message_vprintf(const char *format, va_list arguments)
{
    /* Short text, the usual kind, is formatted only once. */
    char text[1024];
    va_list first;
    va_copy(first, arguments);
    int length = vsnprintf(text, sizeof text, format, first);
    va_end(first);

    sure_msg *message = length < 0 ? NULL : allocate(length, length + 1UL);
    if (message && (size_t)length < sizeof text)
        memcpy(message->data, text, length);
    else if (message)
        vsnprintf(message->data, length + 1UL, format, arguments);
    return message;
}

sure_msg *sure_printf(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    sure_msg *message = message_vprintf(format, arguments);
    va_end(arguments);
    return message;
}

sure_msg *sure_clone(const sure_msg *message)
{
    sure_msg *clone = message ? allocate(message->size, message->size) : NULL;
    if (!clone)
        return NULL;
    if (message->headers) {
        if (!(clone->headers = message_memory(message->headers_size))) {
            sure_free(clone);
            return NULL;
        }
        clone->headers_size = message->headers_size;
        memcpy(clone->headers, message->headers, message->headers_size);
    }
    memcpy(clone->data, message->data, message->size);
    clone->status = message->status;
    return clone;
}

void sure_free(sure_msg *message)
{
    if (!message)
        return;
    message_disown(message, "sure_free was given");
    message_destroy(message);
}

void *sure_data(sure_msg *message)
{
    return message ? message->data : NULL;
}

size_t sure_size(const sure_msg *message)
{
    return message ? message->size : 0;
}

int sure_status(const sure_msg *message)
{
    return message ? message->status : -EINVAL;
}

int sure_set_status(sure_msg *message, int status)
{
    if (!message || status < 200 || status > 599)
        return -EINVAL;
    message->status = (int16_t)status;
    return 0;
}
