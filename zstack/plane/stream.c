#include "plane/stream.h"

#include <errno.h>
#include <stdlib.h>

#include "abi/head.h"

static bool find_name(const struct reply *reply, struct head_field *field)
{
    const char *cursor = reply->head;
    do {
        if (reply->status < 0 || !reply->head_size ||
            !head_next(&cursor, reply->head + reply->head_size, field))
            return false;
    } while (field->name[0] != ':' || strcmp(field->name, HEAD_STREAM) != 0);
    return true;
}

bool stream_is_opened_by(const struct reply *reply)
{
    struct head_field field;
    return find_name(reply, &field);
}

int stream_open(struct stream **stream, struct service *service, const struct reply *reply)
{
    *stream = NULL;
    struct head_field field;
    if (!find_name(reply, &field))
        return 0;
    if (field.value_size != STREAM_NAME_SIZE)
        return -EPROTO;
    if (!(*stream = calloc(1, sizeof **stream)))
        return -EBUSY;
    (*stream)->exchange.service = service_follow_ups(service);
    (*stream)->exchange.origin = reply->origin;
    memcpy((*stream)->name, field.value, STREAM_NAME_SIZE);
    return 0;
}

static void follow_up(struct stream *stream, const char *action)
{
    const char *strings[] = {HEAD_STREAM, stream->name, HEAD_ACTION, action};
    char *end = stream->head;
    for (size_t i = 0; i < sizeof strings / sizeof *strings; i++)
        end = stpcpy(end, strings[i]) + 1;
    stream->exchange.head = stream->head;
    stream->exchange.head_size = end - stream->head;
    exchange_start(&stream->exchange);
}

void stream_pull(struct stream *stream)
{
    follow_up(stream, STREAM_PULL);
}

static void on_closed(struct exchange *exchange, struct reply *reply)
{
    (void)reply;
    free(exchange);
}

void stream_cancel(struct stream *stream)
{
    stream->exchange.done = on_closed;
    follow_up(stream, STREAM_CLOSE);
}
