#include "app/policy_keys.h"

#include "abi/bounds.h"
#include "abi/store.h"
#include "app/text.h"
#include "host/host.h"

#include <stdlib.h>
#include <string.h>

static bool check_full_name(struct reader *reader, const yaml_node_t *node)
{
    char *function = host_format("%s", document_text(node)), *app = strsep(&function, "/");
    bool valid =
        function && name_is_valid(&name_of_app, app) && name_is_valid(&name_of_function, function);
    free(app);
    return valid || document_fail(&reader->document, node,
                                  TEXT_QUOTED " is not APP/FUNCTION; write it like billing/report",
                                  document_text(node));
}

bool policy_keys_add_outsider(struct reader *reader, const yaml_node_t *node, const char *name,
                              size_t *index)
{
    struct app *app = reader->app;
    for (*index = app->function_count; *index < app_target_count(app); ++*index)
        if (!strcmp(app_target_name(app, *index), name))
            return true;
    if (*index == SURE_MAX_TARGETS)
        return document_fail(&reader->document, node,
                             "an app can have and call at most %d functions; split this one",
                             SURE_MAX_TARGETS);
    if (!app->outsiders)
        app->outsiders = host_calloc(SURE_MAX_TARGETS, sizeof *app->outsiders);
    app->outsiders[app->outsider_count++] = host_format("%s", name);
    return true;
}

static bool read_callee(struct reader *reader, const yaml_node_t *node, size_t *index)
{
    const struct app *app = reader->app;
    const char *name = document_text(node);
    size_t length = strlen(app->name);
    if (!strncmp(name, app->name, length) && name[length] == '/')
        name += length + 1;
    else if (strchr(name, '/'))
        return check_full_name(reader, node) && policy_keys_add_outsider(reader, node, name, index);
    for (*index = 0; *index < app->function_count; ++*index)
        if (!strcmp(app->functions[*index].name, name))
            return true;

    struct text_nearest nearest = {.typed = name};
    for (size_t i = 0; i < app->function_count; i++)
        text_offer(&nearest, app->functions[i].name);
    return document_fail(&reader->document, node,
                         "this app has no function " TEXT_QUOTED "; the nearest is '%s'", name,
                         nearest.best);
}

bool policy_keys_read_calls(struct reader *reader, yaml_node_t *list)
{
    struct app_function *function = reader->function;
    /* FUNCTION and APP/FUNCTION are two spellings of one callee. */
    bool listed[SURE_MAX_TARGETS] = {0};
    function->calls = host_calloc(document_count(list), sizeof *function->calls);
    for (size_t i = 0; i < document_count(list); i++) {
        size_t callee = 0;
        if (!read_callee(reader, document_item(&reader->document, list, i), &callee))
            return false;
        if (!listed[callee])
            function->calls[function->call_count++] = callee;
        listed[callee] = true;
    }
    return true;
}

bool policy_keys_read_accepts(struct reader *reader, yaml_node_t *list)
{
    struct app_function *function = reader->function;
    function->accepts = host_calloc(document_count(list), sizeof *function->accepts);
    for (size_t i = 0; i < document_count(list); i++) {
        const yaml_node_t *item = document_item(&reader->document, list, i);
        if (!check_full_name(reader, item))
            return false;
        function->accepts[function->accept_count++] = host_format("%s", document_text(item));
    }
    return true;
}

bool policy_keys_read_store(struct reader *reader, yaml_node_t *value)
{
    bool has_store;
    if (!document_flag(&reader->document, value, "store", &has_store))
        return false;
    if (!has_store)
        return true;
    struct app_function *function = reader->function;
    size_t *calls = host_calloc(function->call_count + 1, sizeof *calls);
    for (size_t i = 0; i < function->call_count; i++)
        calls[i] = function->calls[i];
    free(function->calls);
    function->calls = calls;
    return policy_keys_add_outsider(reader, value, STORE_TARGET, &calls[function->call_count++]);
}
