/* Makes a CloudEvent of an event for a `url:` function. */
#include "abi/head.h"
#include "abi/topic.h"
#include "events/cloudevent.h"
#include "http/percent.h"
#include "outbound/transfer.h"

#include <errno.h>

/* All that is visible but '"' and '%' (the HTTP binding, 3.1.3.2). */
#define PLAIN_IN_HEADER "!#$&'()*+,-./:;<=>?@[\\]^_`{|}~"

static bool refuse(struct transfer *transfer, enum http_failure failure)
{
    const char *line = http_failure_text(failure)->line;
    return transfer_fail(transfer, -EINVAL, "its ce- headers make no CloudEvent: %.*s",
                         (int)strcspn(line, "\n"), line);
}

static bool read_attributes(struct transfer *transfer, json_t *attributes, const char *app)
{
    const char *cursor = transfer->exchange->head, *end = cursor + transfer->exchange->head_size;
    struct head_field topic, field;
    if (!head_next(&cursor, end, &topic))
        return refuse(transfer, HTTP_EVENT_NO_TYPE);
    enum http_failure failure = HTTP_NO_FAILURE;
    while (!failure && head_next(&cursor, end, &field))
        if (cloudevent_is_attribute(field.name))
            failure = cloudevent_add_field(attributes, field.name, field.value);
    if (!failure)
        failure = cloudevent_complete(attributes, app, topic.value) ? cloudevent_check(attributes)
                                                                    : HTTP_EVENT_BAD_VALUE;
    return !failure || refuse(transfer, failure);
}

static bool write_binary(struct transfer *transfer, json_t *attributes)
{
    static char line[PERCENT_GROWTH * SURE_MAX_HEAD + sizeof CLOUDEVENT_PREFIX ": "];
    const char *name;
    json_t *value;
    json_object_foreach (attributes, name, value) {
        const char *text = json_string_value(value);
        if (!strcmp(name, CLOUDEVENT_DATA_TYPE))
            snprintf(line, sizeof line, "Content-Type: %s", text);
        else
            percent_encode(line + sprintf(line, CLOUDEVENT_PREFIX "%s%s", name, *text ? ": " : ";"),
                           text, strlen(text), PLAIN_IN_HEADER);
        if (!transfer_add_line(transfer, line))
            return false;
    }
    return true;
}

static bool write_structured(struct transfer *transfer, json_t *attributes)
{
    const struct body *body = &transfer->exchange->body;
    if (body->size > CLOUDEVENT_MAX_JSON)
        return transfer_fail(transfer, -EMSGSIZE,
                             "the event is over 1 MiB; send it with `cloudevents: binary`");
    if (!(transfer->envelope = cloudevent_print(attributes, body->data, body->size)))
        return transfer_fail_for_memory(transfer);
    return transfer_add_line(transfer, "Content-Type: " CLOUDEVENT_JSON_FORMAT "; charset=utf-8");
}

bool transfer_prepare_event(struct transfer *transfer, const struct gateway_service *service)
{
    json_t *attributes = json_object();
    if (!attributes)
        return transfer_fail_for_memory(transfer);
    bool ok = read_attributes(transfer, attributes, service->app);
    /* In binary mode, data that is itself a CloudEvent would be taken for this one. */
    if (service->sends_structured ||
        cloudevent_type_is_structured(cloudevent_get(attributes, CLOUDEVENT_DATA_TYPE)))
        ok = ok && write_structured(transfer, attributes);
    else
        ok = ok && write_binary(transfer, attributes);
    json_decref(attributes);
    return ok;
}
