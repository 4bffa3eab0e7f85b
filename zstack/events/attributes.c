#include "events/cloudevent.h"

#include <ctype.h>
#include <inttypes.h>
#include <openssl/rand.h>
#include <regex.h>
#include <string.h>
#include <time.h>

#define MAX_ATTRIBUTES 128
#define MAX_NAME 255
#define RFC_3339                                                                        \
    "^[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])T([01][0-9]|2[0-3]):[0-5][0-9]:" \
    "([0-5][0-9]|60)(\\.[0-9]+)?(Z|[+-][0-9]{2}:[0-9]{2})$"

static bool has_prefix(const char *text, const char *prefix)
{
    return !strncasecmp(text, prefix, strlen(prefix));
}

bool cloudevent_is_attribute(const char *field_name)
{
    return has_prefix(field_name, CLOUDEVENT_PREFIX) || !strcasecmp(field_name, "Content-Type");
}

enum http_failure cloudevent_add(json_t *attributes, const char *name, const char *value)
{
    if (!*name || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789")] ||
        strlen(name) > MAX_NAME || !strcmp(name, "data") || json_object_get(attributes, name))
        return HTTP_EVENT_BAD_NAME;
    if (json_object_size(attributes) == MAX_ATTRIBUTES)
        return HTTP_HEAD_TOO_LARGE;
    for (const unsigned char *c = (const unsigned char *)value; *c; c++)
        if (iscntrl(*c))
            return HTTP_EVENT_BAD_VALUE;
    /* Jansson takes only UTF-8. */
    return json_object_set_new(attributes, name, json_string(value)) ? HTTP_EVENT_BAD_VALUE
                                                                     : HTTP_NO_FAILURE;
}

enum http_failure cloudevent_add_field(json_t *attributes, const char *name, const char *value)
{
    if (!has_prefix(name, CLOUDEVENT_PREFIX))
        return cloudevent_add(attributes, CLOUDEVENT_DATA_TYPE, value);
    char lower[MAX_NAME + 2] = "";
    name += strlen(CLOUDEVENT_PREFIX);
    for (size_t i = 0; name[i] && i <= MAX_NAME; i++)
        lower[i] = (char)tolower((unsigned char)name[i]);
    return cloudevent_add(attributes, lower, value);
}

const char *cloudevent_get(const json_t *attributes, const char *name)
{
    return json_string_value(json_object_get(attributes, name));
}

static bool lacks(const json_t *attributes, const char *name)
{
    return !json_string_length(json_object_get(attributes, name));
}

static bool is_time(const char *text)
{
    static regex_t pattern;
    static bool is_compiled;
    is_compiled = is_compiled || !regcomp(&pattern, RFC_3339, REG_EXTENDED | REG_ICASE | REG_NOSUB);
    return is_compiled && !regexec(&pattern, text, 0, NULL, 0);
}

enum http_failure cloudevent_check(const json_t *attributes)
{
    const char *version = cloudevent_get(attributes, "specversion");
    const char *time = cloudevent_get(attributes, "time");
    if (!version || strcmp(version, CLOUDEVENT_VERSION) != 0)
        return HTTP_EVENT_BAD_VERSION;
    if (lacks(attributes, "id"))
        return HTTP_EVENT_NO_ID;
    if (lacks(attributes, "source"))
        return HTTP_EVENT_NO_SOURCE;
    if (lacks(attributes, "type"))
        return HTTP_EVENT_NO_TYPE;
    return time && !is_time(time) ? HTTP_EVENT_BAD_TIME : HTTP_NO_FAILURE;
}

static json_t *random_id(void)
{
    uint64_t bits[2];
    return RAND_bytes((unsigned char *)bits, sizeof bits) == 1
               ? json_sprintf("%016" PRIx64 "%016" PRIx64, bits[0], bits[1])
               : NULL;
}

static json_t *time_now(void)
{
    struct timespec now;
    struct tm parts;
    char seconds[sizeof "2000-01-01T00:00:00"];
    clock_gettime(CLOCK_REALTIME, &now);
    return gmtime_r(&now.tv_sec, &parts) && strftime(seconds, sizeof seconds, "%FT%T", &parts)
               ? json_sprintf("%s.%06ldZ", seconds, now.tv_nsec / 1000)
               : NULL;
}

/* Takes the value over. */
static bool supply(json_t *attributes, const char *name, json_t *value)
{
    bool ok = !lacks(attributes, name) || !json_object_set(attributes, name, value);
    json_decref(value);
    return ok;
}

bool cloudevent_complete(json_t *attributes, const char *app, const char *topic)
{
    return supply(attributes, "specversion", json_string(CLOUDEVENT_VERSION)) &&
           supply(attributes, "id", random_id()) &&
           supply(attributes, "source", json_sprintf("/%s", app)) &&
           supply(attributes, "type", json_string(topic)) && supply(attributes, "time", time_now());
}

bool cloudevent_type_is(const char *content_type, const char *wanted)
{
    return content_type && has_prefix(content_type, wanted) &&
           strcspn(content_type, "; \t") == strlen(wanted);
}

bool cloudevent_type_is_structured(const char *content_type)
{
    return content_type && has_prefix(content_type, CLOUDEVENT_ANY_FORMAT);
}
