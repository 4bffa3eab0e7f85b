#include "app/scale_key.h"

#include "abi/bounds.h"
#include "app/quantity.h"

static bool read_min(struct reader *reader, yaml_node_t *value)
{
    struct app_scale *scale = &reader->function->scale;
    if (!quantity_read(&reader->document, value, &quantity_count, 0, SURE_MAX_INSTANCES,
                       &scale->min))
        return false;
    scale->max = sure_max(scale->max, scale->min);
    return true;
}

static bool read_max(struct reader *reader, yaml_node_t *value)
{
    struct app_scale *scale = &reader->function->scale;
    return quantity_read(&reader->document, value, &quantity_count, 1, SURE_MAX_INSTANCES,
                         &scale->max) &&
           (scale->max >= scale->min ||
            document_fail(&reader->document, value, "'max' is below 'min'; raise it to %lu",
                          scale->min));
}

static bool read_idle(struct reader *reader, yaml_node_t *value)
{
    return quantity_read(&reader->document, value, &quantity_duration, SURE_MS, SURE_MAX_TIMEOUT,
                         &reader->function->scale.idle);
}

static bool read_slo(struct reader *reader, yaml_node_t *value)
{
    return quantity_read(&reader->document, value, &quantity_duration, SURE_MS, SURE_MAX_TIMEOUT,
                         &reader->function->scale.slo);
}

static const struct schema_key keys[] = {
    {"min", read_min, "0", .shape = SCHEMA_TEXT},
    {"max", read_max, "8", .shape = SCHEMA_TEXT},
    {"idle", read_idle, "60s", .shape = SCHEMA_TEXT},
    {"slo", read_slo, "50ms", .shape = SCHEMA_TEXT},
    {0},
};

bool scale_key_read(struct reader *reader, yaml_node_t *value)
{
    static const struct schema schema = {"'scale'", keys, &schema_of_function};
    return schema_read(reader, &schema, value, value);
}
