#include "app/event_keys.h"

#include "abi/bounds.h"
#include "abi/topic.h"
#include "app/cron.h"
#include "app/policy_keys.h"
#include "app/quantity.h"
#include "app/text.h"
#include "host/host.h"

#define MIN_INTERVAL (10 * SURE_MS)
#define MAX_INTERVAL (366 * SURE_MAX_TIMEOUT)

static bool read_filters(struct reader *reader, yaml_node_t *list, char ***filters, size_t *count)
{
    *filters = host_calloc(document_count(list), sizeof **filters);
    for (size_t i = 0; i < document_count(list); i++) {
        const yaml_node_t *item = document_item(&reader->document, list, i);
        const char *filter = document_text(item);
        if (!topic_is_valid(filter, true))
            return document_fail(
                &reader->document, item,
                TEXT_QUOTED " is not a topic filter; let '+' be a whole level and '#' the last, "
                            "in at most %d bytes with no control character",
                filter, TOPIC_MAX_SIZE);
        if ((reader->filter_bytes += sizeof(uint16_t) + strlen(filter) + 1) > TOPIC_MAX_TABLE)
            return document_fail(&reader->document, item,
                                 "this app's topic filters are over %lu KiB; use wildcards",
                                 TOPIC_MAX_TABLE / SURE_KIB);
        (*filters)[(*count)++] = host_format("%s", filter);
    }
    return true;
}

bool event_keys_read_topics(struct reader *reader, yaml_node_t *list)
{
    return read_filters(reader, list, &reader->function->topics, &reader->function->topic_count);
}

static bool read_in(struct reader *reader, yaml_node_t *list)
{
    return read_filters(reader, list, &reader->app->exports_in, &reader->app->export_in_count);
}

static bool read_out(struct reader *reader, yaml_node_t *list)
{
    size_t target;
    return read_filters(reader, list, &reader->app->exports_out, &reader->app->export_out_count) &&
           policy_keys_add_outsider(reader, list, TOPIC_EXPORT_TARGET, &target);
}

static bool read_secret(struct reader *reader, yaml_node_t *value)
{
    reader->app->export_secret = host_format("%s", document_text(value));
    return name_is_variable(document_text(value)) ||
           document_fail(&reader->document, value,
                         "a secret's name is not valid; " NAME_OF_SECRET_ADVICE);
}

bool event_keys_read_export(struct reader *reader, yaml_node_t *value)
{
    static const struct schema_key keys[] = {
        {"in", read_in, "[sensors/#]", .shape = SCHEMA_LIST},
        {"out", read_out, "[lights/#]", .shape = SCHEMA_LIST},
        {"secret", read_secret, "device_key", .shape = SCHEMA_TEXT},
        {0},
    };
    static const struct schema schema = {"'export'", keys, &schema_of_app};
    return schema_read(reader, &schema, value, value);
}

bool event_keys_read_schedule(struct reader *reader, yaml_node_t *value)
{
    const char *text = document_text(value), *space = strpbrk(text, " \t");
    bool is_cron = text[0] == '@' || (space && strpbrk(space + strspn(space, " \t"), " \t"));
    if (!is_cron)
        return quantity_read(&reader->document, value, &quantity_duration, MIN_INTERVAL,
                             MAX_INTERVAL, &reader->function->interval);
    struct cron cron;
    const char *fault = cron_parse(&cron, text);
    reader->function->cron = host_format("%s", text);
    return !fault ||
           document_fail(&reader->document, value, "the schedule " TEXT_QUOTED " %s", text, fault);
}
