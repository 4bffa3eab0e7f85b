/* Collects a server's reply, within bounds. */
#include "outbound/transfer.h"

#include <errno.h>
#include <string.h>

/* On the wire, with interim replies, trailers and the headers that are dropped. */
#define MAX_HEAD_RECEIVED (2 * SURE_MAX_HEAD)
#define STATUS_LINE "HTTP/"

static bool fail_large_head(struct transfer *transfer)
{
    return transfer_fail(transfer, -EMSGSIZE, "the reply's headers are over %lu KiB",
                         SURE_MAX_HEAD / SURE_KIB);
}

static enum http_failure add_header(struct request_head *head, const char *line, const char *end)
{
    const char *colon = memchr(line, ':', end - line);
    if (!colon || memchr(line, 0, end - line))
        return HTTP_BAD_HEADER;
    const char *value = colon + 1;
    while (value < end && (*value == ' ' || *value == '\t'))
        value++;
    if (!request_head_append(head, line, colon - line) || request_head_end_name(head) ||
        !request_head_append(head, value, end - value))
        return HTTP_HEAD_TOO_LARGE;
    return request_head_end_value(head);
}

static bool end_head(struct transfer *transfer)
{
    long status = 0;
    libcurl.easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
    if (status < 100 || status == 101 || status > 599)
        return transfer_fail(transfer, -EPROTO, "the reply's status is %ld", status);
    if (status < 200) {
        memset(&transfer->head, 0, sizeof transfer->head);
        return true;
    }
    request_head_finish(&transfer->head);
    transfer->status = status;
    return true;
}

static bool take_line(struct transfer *transfer, const char *line, size_t size)
{
    if ((transfer->head_received += size) > MAX_HEAD_RECEIVED)
        return fail_large_head(transfer);
    bool is_trailer = transfer->status;
    if (is_trailer ||
        (size > strlen(STATUS_LINE) && !memcmp(line, STATUS_LINE, strlen(STATUS_LINE))))
        return true;
    while (size && (line[size - 1] == '\n' || line[size - 1] == '\r'))
        size--;
    if (!size)
        return end_head(transfer);
    enum http_failure failure = add_header(&transfer->head, line, line + size);
    if (failure == HTTP_HEAD_TOO_LARGE)
        return fail_large_head(transfer);
    return !failure || transfer_fail(transfer, -EPROTO, "the reply has a malformed header");
}

static bool take_data(struct transfer *transfer, const char *data, size_t size)
{
    struct service *service = transfer->exchange->service;
    struct body *body = &transfer->body;
    size_t limit = service_max_body(service); /* a deploy may have lowered it meanwhile */
    if (body->size + size > limit)
        return transfer_fail(transfer, -EMSGSIZE, "the reply is over max_body, %zu bytes", limit);
    if (body_reserve(body, service, size, limit))
        return transfer_fail(transfer, -EBUSY, "there is no room for the reply");
    memcpy(body->data + body->size, data, size);
    body->size += size;
    return true;
}

static size_t on_line(char *line, size_t one, size_t size, void *transfer)
{
    (void)one;
    return take_line(transfer, line, size) ? size : 0;
}

static size_t on_data(char *data, size_t one, size_t size, void *transfer)
{
    (void)one;
    return size && take_data(transfer, data, size) ? size : 0;
}

bool transfer_prepare_reply(struct transfer *transfer)
{
    return TRANSFER_SET(transfer, HEADERFUNCTION, on_line) &&
           TRANSFER_SET(transfer, HEADERDATA, transfer) &&
           TRANSFER_SET(transfer, WRITEFUNCTION, on_data) &&
           TRANSFER_SET(transfer, WRITEDATA, transfer);
}
