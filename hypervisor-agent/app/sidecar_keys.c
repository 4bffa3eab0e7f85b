#include "app/sidecar_keys.h"

#include "app/filters.h"
#include "app/quantity.h"
#include "app/text.h"
#include "host/host.h"

#include <stdlib.h>

#define MAX_RATE_COUNT 1000000000UL
#define MAX_BURST 1000000UL

static uint64_t period_named(const char *unit)
{
    return !strcmp(unit, "/s")   ? SURE_SECOND
           : !strcmp(unit, "/m") ? 60 * SURE_SECOND
           : !strcmp(unit, "/h") ? 3600 * SURE_SECOND
                                 : 0;
}

bool sidecar_keys_read_rate(struct reader *reader, yaml_node_t *value)
{
    const char *text = document_text(value);
    size_t digits = strspn(text, TEXT_DIGITS);
    uint64_t period = period_named(text + digits), count = strtoull(text, NULL, 10);
    if (!digits || !period)
        return document_fail(&reader->document, value,
                             TEXT_QUOTED " is not a rate; write a whole number and /s, /m or /h, "
                                         "like 1000/s",
                             text);
    if (!count || count > MAX_RATE_COUNT)
        return document_fail(&reader->document, value,
                             TEXT_QUOTED " is out of range; use a number from 1 to %lu", text,
                             MAX_RATE_COUNT);
    reader->function->rate_cost = (period + count - 1) / count;
    reader->function->burst = count;
    return true;
}

bool sidecar_keys_read_burst(struct reader *reader, yaml_node_t *value)
{
    if (!reader->function->rate_cost)
        return document_fail(&reader->document, value,
                             "'burst' has no use alone; add a line like 'rate: 1000/s'");
    return quantity_read(&reader->document, value, &quantity_count, 1, MAX_BURST,
                         &reader->function->burst);
}

bool sidecar_keys_read_access_log(struct reader *reader, yaml_node_t *value)
{
    return document_flag(&reader->document, value, "access_log", &reader->function->has_access_log);
}

static bool check_filter_name(struct reader *reader, const yaml_node_t *key, uint32_t *place)
{
    struct text_nearest nearest = {.typed = document_text(key)};
    const struct sidecar_filter *filter;
    const char *name;
    for (*place = 0; (filter = sidecar_filter_at(*place, &name)); ++*place) {
        if (filter->configure && !strcmp(name, nearest.typed))
            return true;
        if (filter->configure)
            text_offer(&nearest, name);
    }
    if (!nearest.best)
        return document_fail(&reader->document, key,
                             "this build of sure has no filter to choose; remove 'filters'");
    return document_fail(&reader->document, key,
                         "unknown filter " TEXT_QUOTED "; the nearest is '%s'", nearest.typed,
                         nearest.best);
}

static bool fail_filter_shape(struct reader *reader, const yaml_node_t *key)
{
    return document_fail(&reader->document, key,
                         "the filter '%s' needs a text or a list of texts, none of them empty",
                         document_text(key));
}

static bool read_filter(struct reader *reader, const yaml_node_t *key, yaml_node_t *value)
{
    struct app_function *function = reader->function;
    const char *name = document_text(key);
    uint32_t place;
    if (!check_filter_name(reader, key, &place))
        return false;
    if (value->type == YAML_MAPPING_NODE || !document_count(value))
        return fail_filter_shape(reader, key);
    size_t size = 0;
    for (size_t i = 0; i < document_count(value); i++) {
        const char *text = document_text(document_item(&reader->document, value, i));
        if (!text || !*text)
            return fail_filter_shape(reader, key);
        if ((size += strlen(text) + 1) > SURE_MAX_SETTING)
            return document_fail(&reader->document, key,
                                 "the filter '%s' has too much text; keep it to %d bytes, counting "
                                 "one more for each text",
                                 name, SURE_MAX_SETTING);
        function->filters = host_grow(function->filters, function->filter_count, sizeof(char *));
        function->filters[function->filter_count++] = host_format("%s=%s", name, text);
    }

    struct sure_setting setting;
    const struct sidecar_filter *filter = sidecar_filter_at(place, &name);
    size = filters_setting(function, place, &setting);
    const char *fault =
        filter->fault_in ? filter->fault_in((struct sidecar_setting){setting.texts, size}) : NULL;
    return !fault || document_fail(&reader->document, key, "the filter '%s' %s", name, fault);
}

bool sidecar_keys_read_filters(struct reader *reader, yaml_node_t *mapping)
{
    for (size_t i = 0; i < document_count(mapping); i++)
        if (!read_filter(reader, document_key(&reader->document, mapping, i),
                         document_value(&reader->document, mapping, i)))
            return false;
    return true;
}
