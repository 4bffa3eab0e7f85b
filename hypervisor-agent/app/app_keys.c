/* The top-level keys of a manifest. */
#include "abi/bounds.h"
#include "app/event_keys.h"
#include "app/hosts_key.h"
#include "app/schema.h"
#include "app/url_key.h"
#include "host/host.h"

static const struct app_function defaults = {
    .timeout = 30 * SURE_SECOND,
    .memory = 128 * SURE_MIB,
    .max_body = 32 * SURE_MIB,
    .concurrency = 128,
    .scale = {.max = 8, .idle = 60 * SURE_SECOND},
};

static bool read_app(struct reader *reader, yaml_node_t *value)
{
    return schema_read_name(reader, value, &name_of_app, &reader->app->name);
}

static bool read_functions(struct reader *reader, yaml_node_t *functions)
{
    struct document *document = &reader->document;
    struct app *app = reader->app;
    if (document_count(functions) > SURE_MAX_FUNCTIONS)
        return document_fail(document, document_key(document, functions, SURE_MAX_FUNCTIONS),
                             "an app has at most %d functions; split this one", SURE_MAX_FUNCTIONS);
    app->function_count = document_count(functions);
    app->functions = host_calloc(app->function_count, sizeof *app->functions);

    /* All the names first, since a function may call a later one. */
    for (size_t i = 0; i < app->function_count; i++) {
        app->functions[i] = defaults;
        if (!schema_read_name(reader, document_key(document, functions, i), &name_of_function,
                              &app->functions[i].name))
            return false;
    }
    for (size_t i = 0; i < app->function_count; i++) {
        reader->function = &app->functions[i];
        const yaml_node_t *key = document_key(document, functions, i);
        if (!schema_read(reader, &schema_of_function, key, document_value(document, functions, i)))
            return false;
        bool is_outside = reader->function->kind == SERVICE_URL;
        if (!url_key_check_others(reader, document_value(document, functions, i)))
            return false;
        if (!is_outside && !reader->function->source_count && !reader->function->image)
            return document_fail(document, key,
                                 "a function needs 'source'; add a line like 'source: [main.c]'");
    }
    return true;
}

static const struct schema_key keys[] = {
    {"app", read_app, "shop", .shape = SCHEMA_TEXT, .required = true},
    {"functions", read_functions, "{hello: {source: [hello.c]}}", .shape = SCHEMA_MAPPING,
     .required = true},
    {"hosts", hosts_key_read, "[shop.example]", .shape = SCHEMA_LIST},
    {"export", event_keys_read_export, "{in: [sensors/#], out: [lights/#]}",
     .shape = SCHEMA_MAPPING},
    {0},
};

const struct schema schema_of_app = {"the app", keys, &schema_of_function};
