/* OTLP's JSON is protobuf's, but with ids in hexadecimal and enumerations as numbers. */
#include "node/monitoring/otlp.h"

#include "core/trace.h"
#include "node/monitoring/endings.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>

enum { KIND_SERVER = 2, KIND_CLIENT = 3 };
enum { STATUS_ERROR = 2 };

static void add_text(json_t *attributes, const char *key, const char *text)
{
    if (text && *text)
        json_array_append_new(attributes,
                              json_pack("{ss s{ss}}", "key", key, "value", "stringValue", text));
}

static void add_number(json_t *attributes, const char *key, uint64_t number)
{
    json_array_append_new(attributes, json_pack("{ss s{so}}", "key", key, "value", "intValue",
                                                json_sprintf("%lu", number)));
}

static json_t *span_id(uint64_t id)
{
    char text[2 * sizeof id];
    trace_write_hex(text, &id, sizeof id);
    return json_stringn(text, id ? sizeof text : 0);
}

/* An outside service reports its own side, if it does at all. */
static const struct subject *reporter_of(const struct otlp_span *span)
{
    return span->is_outside && span->caller ? span->caller : span->callee;
}

static json_t *encode_span(const struct otlp_span *span, uint64_t wall_offset)
{
    const struct sure_entry *entry = &span->entry;
    struct entry_texts texts;
    endings_spell_entry(&texts, entry, !span->caller);

    json_t *attributes = json_array();
    add_text(attributes, "sure.caller", span->caller ? span->caller->name : ENDINGS_HTTP_CALLER);
    add_text(attributes, "http.request.method", texts.method);
    /* A path that a function made may hold one of its secrets. */
    add_text(attributes, "url.path", span->caller ? NULL : texts.path);
    add_text(attributes, "client.address", texts.client);
    add_text(attributes, "error.type", texts.failure);
    add_number(attributes, "http.request.body.size", entry->request_size);
    if (!texts.failure) {
        add_number(attributes, "http.response.status_code", entry->status);
        add_number(attributes, "http.response.body.size", entry->reply_size);
    }
    bool has_failed = texts.failure || entry->status >= (span->is_outside ? 400 : 500);
    uint64_t start = entry->began + wall_offset;
    return json_pack("{ss so so ss si so so so s{si}}",                               //
                     "traceId", texts.trace,                                          //
                     "spanId", span_id(entry->span),                                  //
                     "parentSpanId", span_id(entry->parent),                          //
                     "name", span->callee->name,                                      //
                     "kind", span->is_outside ? KIND_CLIENT : KIND_SERVER,            //
                     "startTimeUnixNano", json_sprintf("%lu", start),                 //
                     "endTimeUnixNano", json_sprintf("%lu", start + entry->duration), //
                     "attributes", attributes,                                        //
                     "status", "code", has_failed ? STATUS_ERROR : 0);
}

static json_t *encode_resource(const struct subject *subject, json_t *spans)
{
    json_t *attributes = json_array();
    add_text(attributes, "service.namespace", subject->app);
    add_text(attributes, "service.name", subject->function);
    return json_pack("{s{so} s[{s{ss} so}]}", "resource", "attributes", attributes, "scopeSpans",
                     "scope", "name", "sure", "spans", spans);
}

static int compare_reporters(const void *one, const void *other)
{
    return strcmp(reporter_of(one)->name, reporter_of(other)->name);
}

char *otlp_encode(struct otlp_span *spans, size_t count)
{
    uint64_t wall_offset = host_clock(CLOCK_REALTIME) - node_clock();
    qsort(spans, count, sizeof *spans, compare_reporters);
    json_t *resources = json_array();
    for (size_t i = 0; i < count;) {
        const struct subject *reporter = reporter_of(&spans[i]);
        json_t *group = json_array();
        do
            json_array_append_new(group, encode_span(&spans[i], wall_offset));
        while (++i < count && reporter_of(&spans[i]) == reporter);
        json_array_append_new(resources, encode_resource(reporter, group));
    }
    json_t *request = json_pack("{so}", "resourceSpans", resources);
    char *text = json_dumps(request, JSON_COMPACT);
    json_decref(request);
    return text;
}
