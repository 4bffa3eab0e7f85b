/* The fields that a function has set on a message. */
#include "abi/head.h"
#include "abi/stream.h"
#include "process.h"

/* Stands for the colon that starts the library's own fields, and that HTTP allows in no name. */
#define OWN '!'

void headers_write(struct bytes *out, const struct sure_op *op)
{
    const char *cursor = (const char *)op->head, *end = (const char *)(op->head + op->head_size);
    for (struct head_field field; head_next(&cursor, end, &field);) {
        bool is_own = field.name[0] == ':';
        if (is_own && (!strcmp(field.name, HEAD_METHOD) || !strcmp(field.name, HEAD_PATH) ||
                       !strcmp(field.name, HEAD_QUERY)))
            continue;
        bytes_add(out, field.name, field.name_size);
        if (is_own)
            out->data[out->size - field.name_size] = OWN;
        bytes_add_text(out, ": ");
        bytes_add(out, field.value, field.value_size);
        bytes_add_text(out, "\r\n");
    }
}

bool headers_read(struct bytes *head, const struct parsed *message)
{
    bool is_follow_up = false;
    head->size = 0;
    bytes_add(head, message->headers, message->headers_size);
    const char *cursor = head->data, *end = head->data + head->size;
    for (struct head_field field; head_next(&cursor, end, &field);) {
        if (field.name[0] != OWN)
            continue;
        head->data[field.name - head->data] = ':';
        is_follow_up |= !strcmp(field.name, HEAD_ACTION);
    }
    return is_follow_up;
}

const char *headers_find(const struct sure_op *op, const char *name, const char *otherwise)
{
    const char *cursor = (const char *)op->head, *end = (const char *)(op->head + op->head_size);
    for (struct head_field field; head_next(&cursor, end, &field);)
        if (!strcmp(field.name, name))
            return field.value;
    return otherwise;
}
