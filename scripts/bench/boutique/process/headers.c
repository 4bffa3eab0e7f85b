/* The fields that a function has set on a message. */
#include "abi/head.h"
#include "process.h"

void headers_write(struct bytes *out, const struct sure_op *op)
{
    const char *cursor = (const char *)op->head, *end = (const char *)(op->head + op->head_size);
    for (struct head_field field; head_next(&cursor, end, &field);) {
        if (field.name[0] == ':')
            continue;
        bytes_add(out, field.name, field.name_size);
        bytes_add_text(out, ": ");
        bytes_add(out, field.value, field.value_size);
        bytes_add_text(out, "\r\n");
    }
}

const char *headers_find(const struct sure_op *op, const char *name, const char *otherwise)
{
    const char *cursor = (const char *)op->head, *end = (const char *)(op->head + op->head_size);
    for (struct head_field field; head_next(&cursor, end, &field);)
        if (!strcmp(field.name, name))
            return field.value;
    return otherwise;
}
