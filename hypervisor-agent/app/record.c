#include "app/record.h"

#include "abi/bounds.h"
#include "app/filters.h"
#include "app/name.h"
#include "host/host.h"

#include <curl/curl.h>
#include <stdlib.h>

enum shape { TEXT, TEXTS, NUMBER, NUMBERS, FLAG };

struct field {
    const char *key;
    enum shape shape;
    size_t offset, count_offset;
};

#define ONE(type, key, shape, member)                \
    {                                                \
        key, shape, offsetof(struct type, member), 0 \
    }
#define MANY(type, key, shape, member, count)                                   \
    {                                                                           \
        key, shape, offsetof(struct type, member), offsetof(struct type, count) \
    }

static const struct field app_fields[] = {
    ONE(app, RECORD_APP, TEXT, name),
    MANY(app, "hosts", TEXTS, hosts, host_count),
    MANY(app, "exports_in", TEXTS, exports_in, export_in_count),
    MANY(app, "exports_out", TEXTS, exports_out, export_out_count),
    ONE(app, RECORD_EXPORT_SECRET, TEXT, export_secret),
    MANY(app, "outsiders", TEXTS, outsiders, outsider_count),
    {0},
};

static const struct field placement_fields[] = {
    ONE(placement, "domain", TEXT, domain),
    ONE(placement, "trusted", FLAG, trusted),
    ONE(placement, "max_memory", NUMBER, max_memory),
    ONE(placement, "max_instances", NUMBER, max_instances),
    {0},
};

static const struct field function_fields[] = {
    ONE(app_function, "name", TEXT, name),
    ONE(app_function, RECORD_IMAGE, TEXT, image),
    ONE(app_function, "sanitized", TEXT, sanitized),
    ONE(app_function, "unikraft", FLAG, is_unikraft),
    ONE(app_function, "url", TEXT, address),
    ONE(app_function, "structured", FLAG, sends_structured),
    ONE(app_function, "route", TEXT, route),
    MANY(app_function, "calls", NUMBERS, calls, call_count),
    MANY(app_function, "accepts", TEXTS, accepts, accept_count),
    MANY(app_function, "topics", TEXTS, topics, topic_count),
    ONE(app_function, "cron", TEXT, cron),
    ONE(app_function, "interval", NUMBER, interval),
    MANY(app_function, "env", TEXTS, env, env_count),
    MANY(app_function, RECORD_SECRETS, TEXTS, secrets, secret_count),
    ONE(app_function, "timeout", NUMBER, timeout),
    ONE(app_function, "memory", NUMBER, memory),
    ONE(app_function, "max_body", NUMBER, max_body),
    ONE(app_function, "concurrency", NUMBER, concurrency),
    ONE(app_function, "rate_cost", NUMBER, rate_cost),
    ONE(app_function, "burst", NUMBER, burst),
    ONE(app_function, "access_log", FLAG, has_access_log),
    MANY(app_function, "filters", TEXTS, filters, filter_count),
    ONE(app_function, "min", NUMBER, scale.min),
    ONE(app_function, "max", NUMBER, scale.max),
    ONE(app_function, "idle", NUMBER, scale.idle),
    ONE(app_function, "slo", NUMBER, scale.slo),
    {0},
};

/* A list's items are of this size, and so is one alone, bar a flag. */
union item {
    char *text;
    uint64_t number;
};

static bool is_text(const struct field *field)
{
    return field->shape == TEXT || field->shape == TEXTS;
}

static json_t *write_item(const struct field *field, const char *place)
{
    union item item;
    memcpy(&item, place, sizeof item);
    if (!is_text(field))
        return json_integer((json_int_t)item.number);
    return item.text ? json_string(item.text) : json_null();
}

static json_t *write_field(const struct field *field, const char *object)
{
    const char *place = object + field->offset;
    if (field->shape == FLAG)
        return json_boolean(*(const bool *)place);
    if (field->shape == TEXT || field->shape == NUMBER)
        return write_item(field, place);
    json_t *list = json_array();
    const char *items;
    memcpy(&items, place, sizeof items);
    for (size_t i = 0; i < *(const size_t *)(object + field->count_offset); i++)
        json_array_append_new(list, write_item(field, items + i * sizeof(union item)));
    return list;
}

/* A field that is left out is read as empty. Most are, and a deploy parses and copies the rest. */
static bool is_empty(const struct field *field, const char *object)
{
    if (field->shape == FLAG)
        return !*(const bool *)(object + field->offset);
    union item item;
    bool is_list = field->shape == TEXTS || field->shape == NUMBERS;
    memcpy(&item, object + (is_list ? field->count_offset : field->offset), sizeof item);
    return !item.number;
}

static json_t *write_fields(json_t *record, const struct field *fields, const void *object)
{
    for (const struct field *field = fields; field->key; field++)
        if (!is_empty(field, object))
            json_object_set_new(record, field->key, write_field(field, object));
    return record;
}

json_t *record_from_app(const struct app *app, const struct placement *placement)
{
    json_t *record = write_fields(json_object(), app_fields, app), *functions = json_array();
    for (size_t i = 0; i < app->function_count; i++)
        json_array_append_new(functions,
                              write_fields(json_object(), function_fields, &app->functions[i]));
    json_object_set_new(record, RECORD_FUNCTIONS, functions);
    return write_fields(record, placement_fields, placement);
}

static void read_item(const struct field *field, const json_t *value, char *place)
{
    union item item = {.number = json_integer_value(value)};
    if (is_text(field))
        item.text = json_is_string(value) ? host_format("%s", json_string_value(value)) : NULL;
    memcpy(place, &item, sizeof item);
}

static bool read_field(const struct field *field, const json_t *value, char *object)
{
    char *place = object + field->offset;
    if (field->shape == FLAG) {
        *(bool *)place = json_is_true(value);
        return true;
    }
    if (field->shape == TEXT || field->shape == NUMBER) {
        read_item(field, value, place);
        return true;
    }
    size_t count = *(size_t *)(object + field->count_offset) = json_array_size(value);
    char *items = host_calloc(count, sizeof(union item));
    memcpy(place, &items, sizeof items);
    bool whole = true;
    for (size_t i = 0; i < count; i++) {
        read_item(field, json_array_get(value, i), items + i * sizeof(union item));
        whole &= json_is_string(json_array_get(value, i)) == is_text(field);
    }
    return whole;
}

static bool read_fields(const json_t *record, const struct field *fields, void *object)
{
    bool whole = true;
    for (const struct field *field = fields; field->key; field++)
        whole &= read_field(field, json_object_get(record, field->key), object);
    return whole;
}

static bool within(uint64_t value, uint64_t low, uint64_t high)
{
    return value >= low && value <= high;
}

/* The manifest's reader has said all this nicely; here it guards against a damaged record. */
static bool is_sound(const struct app *app, const struct app_function *function)
{
    for (size_t i = 0; i < function->call_count; i++)
        if (function->calls[i] >= app_target_count(app))
            return false;
    return function->name && name_is_valid(&name_of_function, function->name) &&
           !function->image != !function->address &&
           within(function->timeout, SURE_MIN_TIMEOUT, SURE_MAX_TIMEOUT) &&
           within(function->memory, SURE_MIN_MEMORY, SURE_MAX_MEMORY) &&
           within(function->concurrency, 1, SURE_MAX_CONCURRENCY) &&
           within(function->scale.max, function->scale.min, SURE_MAX_INSTANCES) &&
           function->max_body <= SURE_MAX_BODY &&
           (!function->rate_cost || within(function->burst, 1, INT64_MAX / function->rate_cost)) &&
           filters_are_known(function);
}

bool record_to_app(const json_t *record, struct app *app, struct placement *placement)
{
    const json_t *functions = json_object_get(record, RECORD_FUNCTIONS);
    *app = (struct app){.function_count = json_array_size(functions)};
    app->functions = host_calloc(app->function_count, sizeof *app->functions);
    bool ok =
        read_fields(record, placement_fields, placement) && read_fields(record, app_fields, app);
    for (size_t i = 0; ok && i < app->function_count; i++) {
        struct app_function *function = &app->functions[i];
        ok = read_fields(json_array_get(functions, i), function_fields, function) &&
             is_sound(app, function);
        function->kind = function->address ? SERVICE_URL : SERVICE_INSTANCE;
    }
    return ok && app->name && name_is_valid(&name_of_app, app->name) && app->function_count &&
           app_target_count(app) <= SURE_MAX_TARGETS &&
           (!placement->domain || name_is_valid(&name_of_app, placement->domain));
}

static char *own_copy(char *from_curl)
{
    char *copy = from_curl ? host_format("%s", from_curl) : NULL;
    curl_free(from_curl);
    return copy;
}

char *record_escape(const char *path)
{
    return own_copy(curl_easy_escape(NULL, path, 0));
}

char *record_unescape(const char *text)
{
    return text ? own_copy(curl_easy_unescape(NULL, text, 0, NULL)) : NULL;
}
