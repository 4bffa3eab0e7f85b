#include "peer/format.h"

#include <errno.h>
#include <string.h>

#define MAX_ERRNO 4095

static bool is_message(const struct frame *frame)
{
    return frame->header.kind >= FRAME_REQUEST && frame->header.kind <= FRAME_REPLY;
}

static size_t inline_size(const struct frame *frame)
{
    return frame_is_large(frame) ? 0 : frame->fields.body_size;
}

size_t frame_length(const struct frame *frame)
{
    const struct frame_fields *fields = &frame->fields;
    if (!is_message(frame))
        return sizeof frame->header;
    return sizeof frame->header + sizeof *fields + fields->name_size + fields->trace_size +
           fields->head_size + inline_size(frame);
}

bool frame_is_valid(const struct frame *frame)
{
    const struct frame_fields *fields = &frame->fields;
    if (fields->name_size > FRAME_MAX_NAME || fields->head_size > SURE_MAX_HEAD ||
        fields->body_size > SURE_MAX_BODY || fields->trace_size > TRACE_MAX_SIZE ||
        (fields->trace_size && fields->trace_size < TRACE_MIN_SIZE))
        return false;
    if (frame->header.kind != FRAME_REPLY)
        return true;
    if (fields->status < 0)
        return fields->status >= -MAX_ERRNO && !fields->head_size && !fields->body_size;
    return fields->status >= 200 && fields->status <= 599;
}

ssize_t frame_parse(struct frame *frame, const char *bytes, size_t size)
{
    struct frame_header *header = &frame->header;
    if (size < sizeof *header)
        return 0;
    memcpy(header, bytes, sizeof *header);
    if (header->kind < FRAME_REQUEST || header->kind > FRAME_HEARTBEAT)
        return -EPROTO;
    if (!is_message(frame)) {
        bool fits = header->kind == FRAME_DATA ? header->size && header->size <= FRAME_MAX_BODY
                                               : !header->size;
        return fits ? (ssize_t)sizeof *header : -EPROTO;
    }

    if (size < sizeof *header + sizeof frame->fields)
        return 0;
    memcpy(&frame->fields, bytes + sizeof *header, sizeof frame->fields);
    size_t length = frame_length(frame);
    if (!frame_is_valid(frame) || length != sizeof *header + header->size)
        return -EPROTO;
    if (size < length)
        return 0;
    frame->name = bytes + sizeof *header + sizeof frame->fields;
    frame->trace = frame->name + frame->fields.name_size;
    frame->head = frame->trace + frame->fields.trace_size;
    frame->body = frame->head + frame->fields.head_size;
    return (ssize_t)length;
}

static char *put(char *out, const void *bytes, size_t size)
{
    return size ? mempcpy(out, bytes, size) : out;
}

void frame_write(char *out, const struct frame *frame)
{
    struct frame_header header = frame->header;
    if (is_message(frame))
        header.size = frame_length(frame) - sizeof header;
    out = put(out, &header, sizeof header);
    if (!is_message(frame))
        return;
    out = put(out, &frame->fields, sizeof frame->fields);
    out = put(out, frame->name, frame->fields.name_size);
    out = put(out, frame->trace, frame->fields.trace_size);
    out = put(out, frame->head, frame->fields.head_size);
    put(out, frame->body, inline_size(frame));
}
