#include "events/intake.h"

#include "abi/head.h"
#include "events/cloudevent.h"
#include "events/hub.h"
#include "http/percent.h"

#include <errno.h>
#include <stdlib.h>

#define PATH "/.sure/events"
#define BEARER "Bearer "
/* Of one app's bodies that have not been published yet, besides the one that grows. */
#define MAX_BYTES_ARRIVING (256 * SURE_MIB)

struct posting {
    struct publisher publisher; /* first */
    struct http_request *request;
    struct topic_space *space;
    json_t *attributes;
    const char *topic; /* NULL until it is known */
    bool is_structured;
};

/* The value of a request's first field of this name, or NULL. */
static const char *field_of(const struct request_head *head, const char *name)
{
    const char *cursor = head->bytes;
    for (struct head_field field; head_next(&cursor, head->bytes + head->size, &field);)
        if (!strcasecmp(field.name, name))
            return field.value;
    return NULL;
}

/* The owner's hosts are FUNCTION.APP. */
static struct topic_space *space_of(const struct http_request *request)
{
    const char *host = request->head.host ? request->head.host : "", *dot = strchr(host, '.');
    if (request->audience != HTTP_OWNER)
        return events_space_of_host(host);
    const char *app = dot ? dot + 1 : host;
    return events_space(app, strlen(app));
}

/* A browser gives the Origin of every POST, under whatever name it has reached loopback. */
static bool speaks_for_another(const struct request_head *head)
{
    static const char *const signs[] = {"Origin",          "Sec-Fetch-Site", "Forwarded",
                                        "X-Forwarded-For", "X-Real-IP",      "Via"};
    for (size_t i = 0; i < sizeof signs / sizeof *signs; i++)
        if (field_of(head, signs[i]))
            return true;
    return false;
}

static bool is_admitted(const struct http_request *request, const struct topic_space *space)
{
    if (request->audience != HTTP_PUBLIC && !speaks_for_another(&request->head))
        return true;
    const char *secret = field_of(&request->head, "Authorization");
    if (!secret || strncasecmp(secret, BEARER, strlen(BEARER)) != 0)
        return false;
    secret += strlen(BEARER);
    secret += strspn(secret, " ");
    return events_admits(space, secret, strlen(secret));
}

/* The HTTP binding, 3.1.3.2: a value may be a quoted string, and is percent-encoded inside that. */
static bool decode_value(const struct head_field *field, char *out)
{
    const char *in = field->value, *end = in + field->value_size;
    bool is_quoted = field->value_size >= 2 && *in == '"' && end[-1] == '"';
    char *next = out;
    for (in += is_quoted, end -= is_quoted; in < end; in++) {
        in += is_quoted && *in == '\\' && in + 1 < end;
        *next++ = *in;
    }
    *next = 0;
    return !strcasecmp(field->name, "Content-Type") || percent_decode(out);
}

static enum http_failure read_headers(const struct request_head *head, json_t *attributes)
{
    static char value[SURE_MAX_HEAD];
    enum http_failure failure = HTTP_NO_FAILURE;
    const char *cursor = head->bytes, *end = cursor + head->size;
    for (struct head_field field; !failure && head_next(&cursor, end, &field);)
        if (cloudevent_is_attribute(field.name))
            failure = decode_value(&field, value)
                          ? cloudevent_add_field(attributes, field.name, value)
                          : HTTP_EVENT_BAD_VALUE;
    return failure;
}

static enum http_failure check_topic(const struct posting *posting)
{
    if (!topic_is_valid(posting->topic, false))
        return HTTP_EVENT_BAD_TOPIC;
    return events_may_publish(posting->space, posting->topic) ? HTTP_NO_FAILURE
                                                              : HTTP_EVENT_NOT_EXPORTED;
}

static enum http_failure check_event(struct posting *posting)
{
    enum http_failure failure = cloudevent_check(posting->attributes);
    if (!posting->topic)
        posting->topic = cloudevent_get(posting->attributes, "type");
    return failure ? failure : check_topic(posting);
}

static enum http_failure read_head(struct posting *posting, struct http_request *request)
{
    const char *type = field_of(&request->head, "Content-Type");
    const char *rest = request->head.path + strlen(PATH);
    posting->topic = rest[0] && rest[1] ? rest + 1 : NULL;
    posting->is_structured = cloudevent_type_is_structured(type);
    if (posting->is_structured) {
        request->body_limit = CLOUDEVENT_MAX_JSON;
        if (!cloudevent_type_is(type, CLOUDEVENT_JSON_FORMAT))
            return HTTP_EVENT_BAD_FORMAT;
        return posting->topic ? check_topic(posting) : HTTP_NO_FAILURE;
    }
    enum http_failure failure = read_headers(&request->head, posting->attributes);
    if (failure || (failure = check_event(posting)))
        return failure;
    request->body_limit = events_max_body(posting->space, posting->topic);
    return HTTP_NO_FAILURE;
}

static void on_published(struct publisher *publisher, uint64_t cookie, int error)
{
    (void)cookie;
    struct exchange *exchange = &((struct posting *)publisher)->request->exchange;
    int status = error == -EIO ? HTTP_HANDLER_ERRNO : error ? error : 204;
    exchange->done(exchange, &(struct reply){.status = status});
}

static enum http_failure open_posting(struct http_request *request)
{
    struct topic_space *space = space_of(request);
    if (!space)
        return HTTP_NO_ROUTE;
    if (request->parser.method != HTTP_POST)
        return HTTP_EVENT_BAD_METHOD;
    if (!is_admitted(request, space))
        return HTTP_EVENT_UNAUTHORIZED;
    struct posting *posting = request->business = malloc(sizeof *posting);
    if (!posting)
        return HTTP_OVERLOADED;
    *posting =
        (struct posting){{.done = on_published}, request, space, .attributes = json_object()};
    return posting->attributes ? read_head(posting, request) : HTTP_OVERLOADED;
}

/* On the heap, since each subscriber gets a copy in its own pool. */
static int reserve(struct http_request *request, size_t more)
{
    struct topic_space *space = ((struct posting *)request->business)->space;
    struct body *body = &request->exchange.body;
    size_t capacity = sure_min(2 * (body->size + more), request->body_limit);
    bool has_room = space->bytes_arriving - body->capacity <= MAX_BYTES_ARRIVING;
    char *data = has_room ? realloc(body->data, capacity) : NULL;
    if (!data)
        return -EBUSY;
    space->bytes_arriving += capacity - body->capacity;
    body->data = data;
    body->capacity = capacity;
    return 0;
}

static void drop_body(struct posting *posting)
{
    posting->space->bytes_arriving -= posting->request->exchange.body.capacity;
    body_free(&posting->request->exchange.body);
}

static bool write_head(const struct posting *posting, struct request_head *head)
{
    const char *name;
    json_t *value;
    head->size = 0;
    json_object_foreach (posting->attributes, name, value) {
        bool is_type = !strcmp(name, CLOUDEVENT_DATA_TYPE);
        const char *start = is_type ? "Content-Type" : CLOUDEVENT_PREFIX,
                   *end = is_type ? "" : name;
        if (!request_head_append(head, start, strlen(start)) ||
            !request_head_append(head, end, strlen(end) + 1) ||
            !request_head_append(head, json_string_value(value), json_string_length(value) + 1))
            return false;
    }
    return request_head_add_client(head, posting->request->client);
}

static enum http_failure submit(struct http_request *request)
{
    static struct request_head head;
    struct posting *posting = request->business;
    struct body *body = &request->exchange.body;
    enum http_failure failure;
    if (posting->is_structured &&
        ((failure = cloudevent_parse(body->data, &body->size, posting->attributes)) ||
         (failure = check_event(posting))))
        return failure;
    if (!write_head(posting, &head))
        return HTTP_HEAD_TOO_LARGE;
    struct event event = {posting->topic, head.bytes, head.size, body->data, body->size, false};
    int error = events_publish(&posting->publisher, posting->space, &event, 0);
    drop_body(posting);
    if (error == -EACCES)
        return HTTP_EVENT_NOT_EXPORTED;
    return error ? http_failure_from_errno(error) : HTTP_NO_FAILURE;
}

static void close_posting(struct http_request *request)
{
    struct posting *posting = request->business;
    if (!posting)
        return;
    events_forget(&posting->publisher);
    drop_body(posting);
    json_decref(posting->attributes);
    free(posting);
}

const struct http_desk events_intake = {PATH, open_posting, reserve, submit, close_posting};
