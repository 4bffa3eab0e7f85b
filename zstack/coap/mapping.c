#include "coap/parts.h"

#include "abi/head.h"
#include "contract/address.h"
#include "http/percent.h"
#include "http/request_head.h"

#include <stdio.h>
#include <stdlib.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define OTHER_FORMAT "application/coap-payload;cf=" /* RFC 8075, 6.2 */
/* An option is one whole argument, so its '&' and '+' are data. */
#define PLAIN_IN_OPTION "-._~!$'()*,;=:@"
#define MAX_OPTION 255 /* of a path or query; libcoap has checked it */

static const char *const methods[] = {NULL,     "GET",   "POST",  "PUT",
                                      "DELETE", "FETCH", "PATCH", "PATCH"};

static const struct {
    uint16_t number;
    const char *type;
} formats[] = {
    {0, "text/plain; charset=utf-8"},
    {21, "image/gif"},
    {22, "image/jpeg"},
    {23, "image/png"},
    {40, "application/link-format"},
    {41, "application/xml"},
    {42, "application/octet-stream"},
    {47, "application/exi"},
    {50, "application/json"},
    {51, "application/json-patch+json"},
    {52, "application/merge-patch+json"},
    {60, "application/cbor"},
    {110, "application/senml+json"},
    {112, "application/senml+cbor"},
};

static struct request_head head;

static bool append(const char *text)
{
    return request_head_append(&head, text, strlen(text));
}

static bool add_header(const char *name, const void *value, size_t size)
{
    return append(name) && !request_head_end_name(&head) &&
           request_head_append(&head, value, size) && !request_head_end_value(&head);
}

static const coap_opt_t *option_of(const coap_pdu_t *request, coap_option_num_t number)
{
    coap_opt_iterator_t options;
    return libcoap.check_option(request, number, &options);
}

/* 0 for NULL. */
static uint64_t value_of(const coap_opt_t *option)
{
    return option ? libcoap.decode_var_bytes8(libcoap.opt_value(option), libcoap.opt_length(option))
                  : 0;
}

static bool add_type(const char *name, const coap_opt_t *option)
{
    if (!option)
        return true;
    uint16_t number = value_of(option);
    for (size_t i = 0; i < COUNT(formats); i++)
        if (formats[i].number == number)
            return add_header(name, formats[i].type, strlen(formats[i].type));
    char type[sizeof OTHER_FORMAT "65535"];
    return add_header(name, type, snprintf(type, sizeof type, OTHER_FORMAT "%u", number));
}

static bool add_joined(const coap_pdu_t *request, coap_option_num_t number, const char *first,
                       const char *between)
{
    coap_opt_iterator_t options;
    libcoap.option_iterator_init(request, &options, COAP_OPT_ALL);
    for (const coap_opt_t *option; (option = libcoap.option_next(&options));) {
        if (options.number != number)
            continue;
        char text[PERCENT_GROWTH * MAX_OPTION + 1];
        size_t size = libcoap.opt_length(option);
        if (size > MAX_OPTION)
            return false;
        percent_encode(text, (const char *)libcoap.opt_value(option), size, PLAIN_IN_OPTION);
        if (!append(first) || !append(text))
            return false;
        first = between;
    }
    return true;
}

/* By way of a URL, so that it is checked and tidied exactly as HTTP's is. */
static bool add_target(const coap_pdu_t *request)
{
    const coap_opt_t *host = option_of(request, COAP_OPTION_URI_HOST);
    return append("/") && add_joined(request, COAP_OPTION_URI_PATH, "", "/") &&
           add_joined(request, COAP_OPTION_URI_QUERY, "?", "&") &&
           !request_head_end_target(&head) &&
           (!host || add_header("Host", libcoap.opt_value(host), libcoap.opt_length(host)));
}

static bool add_others(const struct remote *remote, const coap_pdu_t *request)
{
    struct in6_addr address;
    char client[INET6_ADDRSTRLEN] = "";
    if (address_of_socket(&libcoap.session_get_addr_remote(remote->session)->addr.sa, &address))
        address_format(&address, client);
    return add_type("Content-Type", option_of(request, COAP_OPTION_CONTENT_FORMAT)) &&
           add_type("Accept", option_of(request, COAP_OPTION_ACCEPT)) &&
           (!option_of(request, COAP_OPTION_IF_MATCH) || add_header("If-Match", "*", 1)) &&
           (!option_of(request, COAP_OPTION_IF_NONE_MATCH) ||
            add_header("If-None-Match", "*", 1)) &&
           request_head_add_client(&head, client);
}

static struct block block_of(const coap_opt_t *option)
{
    uint32_t value = value_of(option);
    return (struct block){option, value & 8, value & 7, value >> 4};
}

static bool has_sound_blocks(const struct inquiry *inquiry)
{
    struct block in = inquiry->block1;
    if (in.exponent > BLOCK_MAX_EXPONENT || inquiry->block2.exponent > BLOCK_MAX_EXPONENT)
        return false;
    return !in.is_present || inquiry->size == block_size(in) ||
           (!in.has_more && inquiry->size < block_size(in));
}

static bool refuse(struct answer *refusal, coap_pdu_code_t code, const char *reason)
{
    *refusal = mapping_refusal(code, reason);
    return false;
}

bool mapping_read(const struct remote *remote, const coap_pdu_t *request, struct inquiry *inquiry,
                  struct answer *refusal)
{
    *inquiry = (struct inquiry){
        .method = libcoap.pdu_get_code(request),
        .head = head.bytes,
        .tag = value_of(option_of(request, COAP_OPTION_RTAG)),
        .declared_size = value_of(option_of(request, COAP_OPTION_SIZE1)),
        .block1 = block_of(option_of(request, COAP_OPTION_BLOCK1)),
        .block2 = block_of(option_of(request, COAP_OPTION_BLOCK2)),
    };
    libcoap.get_data(request, &inquiry->size, &inquiry->data);
    if (!has_sound_blocks(inquiry))
        return refuse(refusal, COAP_RESPONSE_CODE_BAD_REQUEST,
                      "A block's size is not valid, or not that of its payload.");
    const coap_opt_t *condition = option_of(request, COAP_OPTION_IF_MATCH);
    if (condition && libcoap.opt_length(condition))
        return refuse(refusal, COAP_RESPONSE_CODE_BAD_OPTION, "If-Match may only be empty.");

    request_head_start(&head, methods[inquiry->method]);
    bool ok = add_target(request);
    inquiry->target_size = head.size;
    if (!ok || !add_others(remote, request))
        return refuse(refusal, COAP_RESPONSE_CODE_BAD_REQUEST,
                      "Uri-Host is not one valid name, or Uri-Path holds a NUL.");
    inquiry->host = head.host ? head.host : "";
    inquiry->path = head.path;
    inquiry->head_size = head.size;
    return true;
}

static coap_pdu_code_t code_of(int status, coap_pdu_code_t method)
{
    static const int alike[] = {201, 401, 403, 404, 405, 406, 409, 412,
                                413, 415, 422, 429, 501, 502, 503, 504};
    for (size_t i = 0; i < COUNT(alike); i++)
        if (status == alike[i])
            return COAP_RESPONSE_CODE(status);
    if (status >= 400)
        return COAP_RESPONSE_CODE(status / 100 * 100);
    if (status >= 300) /* CoAP has no redirects */
        return status == 304 ? COAP_RESPONSE_CODE_VALID : COAP_RESPONSE_CODE_BAD_GATEWAY;
    if (method == COAP_REQUEST_CODE_GET || method == COAP_REQUEST_CODE_FETCH)
        return COAP_RESPONSE_CODE_CONTENT;
    return method == COAP_REQUEST_CODE_DELETE ? COAP_RESPONSE_CODE_DELETED
                                              : COAP_RESPONSE_CODE_CHANGED;
}

static bool ends_with(const char *text, size_t size, const char *end)
{
    return size >= strlen(end) && !strncasecmp(text + size - strlen(end), end, strlen(end));
}

/* One that has no number of its own gets a more general one's (RFC 8075, 6.3). */
static uint16_t format_of(const char *type)
{
    size_t size = strcspn(type, "; \t");
    if (!strncasecmp(type, OTHER_FORMAT, strlen(OTHER_FORMAT)))
        return strtoul(type + strlen(OTHER_FORMAT), NULL, 10);
    for (size_t i = 0; i < COUNT(formats); i++)
        if (!strncasecmp(type, formats[i].type, size) && !formats[i].type[size])
            return formats[i].number;
    if (ends_with(type, size, "+json"))
        return COAP_MEDIATYPE_APPLICATION_JSON;
    if (ends_with(type, size, "+cbor"))
        return COAP_MEDIATYPE_APPLICATION_CBOR;
    if (ends_with(type, size, "+xml") || ends_with(type, size, "/xml"))
        return COAP_MEDIATYPE_APPLICATION_XML;
    return strncasecmp(type, "text/", strlen("text/")) ? COAP_MEDIATYPE_APPLICATION_OCTET_STREAM
                                                       : COAP_MEDIATYPE_TEXT_PLAIN;
}

static void read_header(struct answer *answer, const struct head_field *field)
{
    const char *seconds = NULL;
    if (!strcasecmp(field->name, "Content-Type")) {
        answer->has_format = true;
        answer->format = format_of(field->value);
    } else if (!strcasecmp(field->name, "Retry-After")) {
        seconds = field->value;
    } else if (!strcasecmp(field->name, "Cache-Control") &&
               (seconds = strcasestr(field->value, "max-age="))) {
        seconds += strlen("max-age=");
    }
    if (seconds)
        answer->max_age = strtoul(seconds, NULL, 10);
}

struct answer mapping_reply(const struct reply *reply, coap_pdu_code_t method)
{
    if (reply->status < 200 || reply->status > 599) {
        struct answer failure = mapping_failure(http_failure_from_errno(reply->status));
        failure.max_age = (reply->retry_after + SURE_SECOND - 1) / SURE_SECOND;
        return failure;
    }
    struct answer answer = {.code = code_of(reply->status, method), .data = reply->data};
    if (reply->status != 204 && reply->status != 205 && reply->status != 304)
        answer.size = reply->size;
    /* Plain text, as over HTTP. An error without a format is a diagnostic, which is text too. */
    answer.has_format = answer.size && reply->status < 300;
    const char *cursor = reply->head, *end = reply->head_size ? cursor + reply->head_size : cursor;
    for (struct head_field field; head_next(&cursor, end, &field);)
        read_header(&answer, &field);
    return answer;
}

struct answer mapping_refusal(coap_pdu_code_t code, const char *reason)
{
    return (struct answer){.code = code, .data = reason, .size = strcspn(reason, "\n")};
}

struct answer mapping_failure(enum http_failure failure)
{
    const struct http_failure_text *text = http_failure_text(failure);
    return mapping_refusal(code_of(text->status, COAP_EMPTY_CODE), text->line);
}
