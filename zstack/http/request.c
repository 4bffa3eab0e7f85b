/*
 * llhttp 8.1 takes any byte for the LF after a CR, any two for the end of a chunk, and a folded
 * line as part of a header. A proxy in front could see other requests in such bytes than we do, so
 * llhttp gets its input a checked line at a time. That also stops it at the end of each request.
 */
#include "http/request.h"

#include "http/request_trace.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#define MAX_SPARES 1024
/* Bounds what is read but not kept: padding, hop-by-hop headers, chunk extensions and trailers. */
#define MAX_FRAMING (2 * SURE_MAX_HEAD)
#define FRAMING_PER_PAYLOAD_BYTE 8 /* a chunk of one byte needs five */
/* How much of a body must have come, and must still be due, for room to be made ahead of it. */
#define LARGE_PAYLOAD (64 * SURE_KIB)
#define AFTER_PAYLOAD (-1) /* as `previous` */

static struct http_request *spares[MAX_SPARES];
static size_t spare_count;
static const struct http_desk *the_desk;

void http_request_set_desk(const struct http_desk *desk)
{
    the_desk = desk;
}

/* Records a failure, if it is one, after which the stream cannot be followed. Suits a callback. */
static int check(struct http_request *request, enum http_failure failure)
{
    if (!failure)
        return 0;
    request->failure = failure;
    request->manner.keep_alive = false;
    return -1;
}

/* The same, for a request that has found its function, and so counts as one of its own. */
static int refuse(struct http_request *request, int error)
{
    if (!request->desk)
        exchange_refuse(&request->exchange, error);
    return check(request, http_failure_from_errno(error));
}

static enum http_failure too_much_framing(const struct http_request *request)
{
    switch (request->stage) {
    case HTTP_STAGE_BLANK:
        return HTTP_BAD_REQUEST;
    case HTTP_STAGE_REQUEST_LINE:
        return HTTP_TARGET_TOO_LONG;
    case HTTP_STAGE_HEADERS:
        return HTTP_HEAD_TOO_LARGE;
    default:
        return HTTP_BAD_FRAMING;
    }
}

static int on_message_begin(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    request->stage = HTTP_STAGE_REQUEST_LINE;
    return 0;
}

static int on_method_complete(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    request->manner.head_only = parser->method == HTTP_HEAD;
    request_head_start(&request->head, llhttp_method_name(parser->method));
    if (parser->method == HTTP_PRI) /* how HTTP/2 opens */
        return check(request, HTTP_BAD_VERSION);
    return parser->method == HTTP_CONNECT ? check(request, HTTP_NO_TUNNELS) : 0;
}

/* Trailers come through the same callbacks as headers. */
static bool in_trailers(const struct http_request *request)
{
    return request->stage == HTTP_STAGE_BODY;
}

static int on_text(llhttp_t *parser, const char *text, size_t size)
{
    struct http_request *request = parser->data;
    if (in_trailers(request) || request_head_append(&request->head, text, size))
        return 0;
    return check(request, too_much_framing(request));
}

static int on_url_complete(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    return check(request, request_head_end_target(&request->head));
}

static int on_header_field_complete(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    return in_trailers(request) ? 0 : check(request, request_head_end_name(&request->head));
}

static int on_header_value_complete(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    return in_trailers(request) ? 0 : check(request, request_head_end_value(&request->head));
}

static enum http_failure judge_head(const struct http_request *request)
{
    const struct request_head *head = &request->head;
    bool chunked = request->parser.flags & F_CHUNKED;
    if (!head->has_host_header && !request->manner.version_1_0)
        return HTTP_BAD_HOST;
    if (head->coding != CODING_NONE && (!chunked || request->manner.version_1_0))
        return HTTP_BAD_FRAMING;
    if (head->coding == CODING_OTHER)
        return HTTP_UNKNOWN_CODING;
    return head->expects_other ? HTTP_BAD_EXPECTATION : HTTP_NO_FAILURE;
}

static struct service *route(const struct http_request *request)
{
    const char *host = request->head.host ? request->head.host : "";
    return request->audience == HTTP_OWNER ? routes_by_name(host)
                                           : routes_match(host, request->head.path);
}

/* A declared body or a chunk is about to come. */
static int on_payload_size(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    if (parser->content_length > request->body_limit - request->exchange.body.size)
        return refuse(request, -EMSGSIZE);
    request->payload_left = parser->content_length;
    return 0;
}

static bool is_for_desk(const char *path)
{
    if (!the_desk || path[1] != the_desk->path[1])
        return false;
    size_t size = strlen(the_desk->path);
    return !strncmp(path, the_desk->path, size) && (!path[size] || path[size] == '/');
}

static enum http_failure open_exchange(struct http_request *request)
{
    struct exchange *exchange = &request->exchange;
    if (!(exchange->service = route(request)))
        return HTTP_NO_ROUTE;
    request_head_finish(&request->head);
    exchange->trace = &request->trace;
    exchange->trace_size = request_trace_take(&request->head, exchange->trace);
    if (!request_head_add_client(&request->head, request->client) ||
        (request->is_in_tls && !request_head_mark_tls(&request->head))) {
        request->manner.keep_alive = false;
        return HTTP_HEAD_TOO_LARGE;
    }
    exchange->head = request->head.bytes;
    exchange->head_size = request->head.size;
    request->body_limit = service_max_body(exchange->service);
    return HTTP_NO_FAILURE;
}

static int on_headers_complete(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    bool chunked = parser->flags & F_CHUNKED;
    parser->upgrade = false; /* an offer that a server may ignore */
    request->manner.version_1_0 = parser->http_minor == 0;
    request->manner.keep_alive = llhttp_should_keep_alive(parser);
    if (check(request, judge_head(request)))
        return -1;

    request->desk = is_for_desk(request->head.path) ? the_desk : NULL;
    request->failure = request->desk ? request->desk->open(request) : open_exchange(request);
    if (request->failure) {
        if (chunked || parser->content_length)
            request->manner.keep_alive = false;
        return -1;
    }
    request->stage = HTTP_STAGE_BODY;
    request->awaits_continue = request->head.expects_continue && !request->manner.version_1_0;
    if (chunked)
        return 0;
    request->body_limit = MIN(request->body_limit, parser->content_length);
    return on_payload_size(parser);
}

static int on_message_complete(llhttp_t *parser)
{
    struct http_request *request = parser->data;
    request->stage = HTTP_STAGE_COMPLETE;
    if (request->desk)
        request->failure = request->desk->submit(request);
    return 0;
}

static const llhttp_settings_t callbacks = {
    .on_message_begin = on_message_begin,
    .on_method_complete = on_method_complete,
    .on_url = on_text,
    .on_url_complete = on_url_complete,
    .on_header_field = on_text,
    .on_header_field_complete = on_header_field_complete,
    .on_header_value = on_text,
    .on_header_value_complete = on_header_value_complete,
    .on_headers_complete = on_headers_complete,
    .on_chunk_header = on_payload_size,
    .on_message_complete = on_message_complete,
};

static enum http_failure malformed(const struct http_request *request, llhttp_errno_t error)
{
    if (request->stage == HTTP_STAGE_BODY || error == HPE_INVALID_TRANSFER_ENCODING ||
        error == HPE_INVALID_CONTENT_LENGTH || error == HPE_UNEXPECTED_CONTENT_LENGTH)
        return HTTP_BAD_FRAMING;
    if (error == HPE_INVALID_URL)
        return HTTP_BAD_TARGET;
    return request->stage == HTTP_STAGE_HEADERS ? HTTP_BAD_HEADER : HTTP_BAD_REQUEST;
}

static void parse(struct http_request *request, const char *data, size_t size)
{
    llhttp_errno_t error = llhttp_execute(&request->parser, data, size);
    if (error && !request->failure)
        check(request, malformed(request, error));
}

/* Lines end in CR LF, neither comes alone, no line is folded, and a chunk ends where it said. */
static bool may_follow(int previous, unsigned char next)
{
    if (previous == AFTER_PAYLOAD)
        return next == '\r';
    if (previous == '\n' && (next == ' ' || next == '\t'))
        return false;
    return (previous == '\r') == (next == '\n');
}

static size_t size_before_line_end(const char *data, size_t size)
{
    const char *lf = memchr(data, '\n', size), *end = lf ? lf : data + size;
    const char *cr = memchr(data, '\r', end - data);
    return (cr ? cr : end) - data;
}

/* Takes framing up to the end of a line. */
static size_t feed_line(struct http_request *request, const char *data, size_t size)
{
    size_t taken = 0, most = MIN(size, request->framing_allowed);
    int previous = request->previous;
    while (taken < most && may_follow(previous, data[taken])) {
        previous = (unsigned char)data[taken++];
        if (previous == '\n')
            break;
        if (previous != '\r') /* any other byte may follow this one, and stands for it */
            taken += size_before_line_end(data + taken, most - taken);
    }
    if (!taken) {
        check(request, most ? malformed(request, HPE_STRICT) : too_much_framing(request));
        return 0;
    }
    request->previous = previous;
    request->framing_allowed -= taken;
    parse(request, data, taken);
    if (previous == '\n' && request->stage == HTTP_STAGE_REQUEST_LINE && !request->failure) {
        request->stage = HTTP_STAGE_HEADERS;
        if (request->parser.http_major != 1)
            check(request, HTTP_BAD_VERSION);
    }
    return taken;
}

static int reserve(struct http_request *request, size_t more)
{
    struct body *body = &request->exchange.body;
    if (more <= body->capacity - body->size)
        return 0;
    if (request->desk)
        return request->desk->reserve(request, more);
    return body_reserve_upload(body, request->exchange.service, more, request->body_limit);
}

static size_t feed_payload(struct http_request *request, const char *data, size_t size)
{
    struct body *body = &request->exchange.body;
    size = MIN(size, request->payload_left);
    if (reserve(request, size)) {
        refuse(request, -EBUSY);
        return 0;
    }
    if (data != body->data + body->size)
        memcpy(body->data + body->size, data, size);
    body->size += size;
    request->payload_left -= size;
    request->previous = AFTER_PAYLOAD;
    request->framing_allowed =
        MIN(request->framing_allowed + size * FRAMING_PER_PAYLOAD_BYTE, MAX_FRAMING);
    parse(request, data, size); /* it only counts them */
    return size;
}

size_t http_request_feed(struct http_request *request, const char *data, size_t size)
{
    size_t taken = 0;
    while (taken < size && !request->failure && request->stage != HTTP_STAGE_COMPLETE)
        taken +=
            (request->payload_left ? feed_payload : feed_line)(request, data + taken, size - taken);
    return taken;
}

char *http_request_room(struct http_request *request, size_t *size)
{
    struct body *body = &request->exchange.body;
    if (body->size < LARGE_PAYLOAD || request->payload_left < LARGE_PAYLOAD ||
        reserve(request, LARGE_PAYLOAD))
        return NULL;
    *size = body_prepare_step(body, request->payload_left);
    *size = MIN(*size, request->payload_left);
    return body->data + body->size;
}

struct http_request *http_request_new(enum http_audience audience, void *owner)
{
    struct http_request *request = spare_count ? spares[--spare_count] : malloc(sizeof(*request));
    if (!request)
        return NULL;
    memset(request, 0, offsetof(struct http_request, trace));
    request->owner = owner;
    request->audience = audience;
    request->framing_allowed = MAX_FRAMING;
    llhttp_init(&request->parser, HTTP_REQUEST, &callbacks);
    request->parser.data = request;
    return request;
}

void http_request_free(struct http_request *request)
{
    if (request->desk)
        request->desk->close(request);
    body_free(&request->exchange.body);
    if (spare_count < MAX_SPARES)
        spares[spare_count++] = request;
    else
        free(request);
}
