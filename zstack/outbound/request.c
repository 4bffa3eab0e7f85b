/* Makes an HTTP request of a function's message. */
#include "abi/head.h"
#include "abi/stream.h"
#include "core/trace.h"
#include "events/cloudevent.h"
#include "http/field.h"
#include "outbound/target.h"
#include "outbound/transfer.h"

#include <errno.h>
#include <stdlib.h>

/* libcurl keeps each at many times the size that its caller is charged for. */
#define MAX_HEADERS 256

struct request {
    size_t header_count;
    const char *method, *path, *query;
};

bool transfer_add_line(struct transfer *transfer, const char *header)
{
    struct curl_slist *list = libcurl.slist_append(transfer->last_header, header);
    if (!list)
        return transfer_fail_for_memory(transfer);
    if (!transfer->headers)
        transfer->headers = list;
    transfer->last_header = list->next ? list->next : list;
    return true;
}

static bool goes_out(const struct exchange *exchange, const struct head_field *field)
{
    enum http_field kind = http_field_named(field->name, field->name_size);
    if (kind == HTTP_FIELD_TRACE && exchange->trace_size)
        return false;
    return head_is_header(field) && !http_field_is_local(kind) && kind != HTTP_FIELD_HOST &&
           kind != HTTP_FIELD_CONTENT_LENGTH && kind != HTTP_FIELD_EXPECT;
}

/* To libcurl, "Name;" is an empty header, and "Name:" takes away one of its own. */
static bool add_header(struct transfer *transfer, struct request *request,
                       const struct head_field *field)
{
    static char line[SURE_MAX_HEAD + sizeof ": "];
    if (++request->header_count > MAX_HEADERS)
        return transfer_fail(transfer, -EMSGSIZE, "the request has too many headers");
    const char *value = field->value + strspn(field->value, " \t");
    snprintf(line, sizeof line, "%s%s%s", field->name, *value ? ": " : ";", value);
    return transfer_add_line(transfer, line);
}

static bool add_trace(struct transfer *transfer)
{
    const struct sure_trace *trace = transfer->exchange->trace;
    char line[sizeof TRACE_STATE_HEADER ": " + TRACE_MAX_STATE];
    trace_write_parent(stpcpy(line, TRACE_PARENT_HEADER ": "), trace);
    if (!transfer_add_line(transfer, line))
        return false;
    snprintf(line, sizeof line, TRACE_STATE_HEADER ": %s", trace->state);
    return !trace->state[0] || transfer_add_line(transfer, line);
}

static bool read_head(struct transfer *transfer, struct request *request)
{
    const struct exchange *exchange = transfer->exchange;
    const char *cursor = exchange->head, *end = cursor ? cursor + exchange->head_size : NULL;
    for (struct head_field field; head_next(&cursor, end, &field);) {
        if (transfer->is_event && (field.name[0] == ':' || cloudevent_is_attribute(field.name)))
            continue; /* it is posted to the url as written, and event.c has its attributes */
        if (!strcmp(field.name, HEAD_METHOD))
            request->method = field.value;
        else if (!strcmp(field.name, HEAD_PATH))
            request->path = field.value;
        else if (!strcmp(field.name, HEAD_QUERY))
            request->query = field.value;
        else if (!strcmp(field.name, HEAD_PORT))
            return transfer_fail(transfer, -ECONNREFUSED, "it takes calls, not connections");
        else if (goes_out(exchange, &field) && !add_header(transfer, request, &field))
            return false;
    }
    return (!exchange->trace_size || add_trace(transfer)) &&
           transfer_add_line(transfer, "Expect:") && transfer_add_line(transfer, "Content-Type:");
}

static bool is_one_of(const char *method, const char *const *methods)
{
    while (*methods && strcmp(method, *methods) != 0)
        methods++;
    return *methods;
}

static bool set_method_and_body(struct transfer *transfer, const char *method)
{
    static const char *const idempotent[] = {"GET", "HEAD", "OPTIONS", "PUT", "DELETE", NULL};
    static const char *const with_length[] = {"POST", "PUT", "PATCH", NULL};
    const struct body *body = &transfer->exchange->body;
    if (!outbound_method_is_valid(method))
        return transfer_fail(transfer, -EINVAL, "the method is CONNECT, or not in upper case");
    transfer->is_idempotent = is_one_of(method, idempotent);
    if (!strcmp(method, "HEAD"))
        return body->size ? transfer_fail(transfer, -EINVAL, "a HEAD request cannot have a body")
                          : TRANSFER_SET(transfer, NOBODY, 1L);
    if (!TRANSFER_SET(transfer, CUSTOMREQUEST, method))
        return false;
    if (transfer->envelope)
        return TRANSFER_SET(transfer, POSTFIELDS, transfer->envelope);
    return (!body->size && !is_one_of(method, with_length)) ||
           (TRANSFER_SET(transfer, POSTFIELDSIZE_LARGE, (curl_off_t)body->size) &&
            TRANSFER_SET(transfer, POSTFIELDS, body->size ? body->data : ""));
}

/* Apart from the URL, so that no parser looks for a host in the function's text. */
static bool set_target(struct transfer *transfer, const char *base, const struct request *request)
{
    if (!outbound_path_is_valid(request->path))
        return transfer_fail(transfer, -EINVAL,
                             "the path has a '..' segment, or does not start with exactly one '/'");
    char *target = outbound_target(base, request->path, request->query);
    bool ok = target ? TRANSFER_SET(transfer, REQUEST_TARGET, target)
                     : transfer_fail_for_memory(transfer);
    free(target);
    return ok;
}

bool transfer_prepare_request(struct transfer *transfer, const char *base_path)
{
    struct request request = {.method = "POST", .path = "/"};
    return read_head(transfer, &request) && TRANSFER_SET(transfer, HTTPHEADER, transfer->headers) &&
           set_method_and_body(transfer, request.method) &&
           set_target(transfer, base_path, &request);
}
