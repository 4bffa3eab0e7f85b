#include "app/schema.h"

#include "app/text.h"
#include "host/host.h"

#include <string.h>

#define MAX_LIST 1024

static const struct schema_key *find_key(const struct schema *schema, const char *name)
{
    for (const struct schema_key *key = schema->keys; key->name; key++)
        if (!strcmp(key->name, name))
            return key;
    return NULL;
}

static bool check_known(struct document *document, const struct schema *schema,
                        const yaml_node_t *node)
{
    const char *name = document_text(node);
    if (find_key(schema, name))
        return true;
    if (schema->neighbour && find_key(schema->neighbour, name))
        return document_fail(document, node, "'%s' is a key of %s, not of %s; fix its indentation",
                             name, schema->neighbour->what, schema->what);

    struct text_nearest nearest = {.typed = name};
    for (const struct schema_key *key = schema->keys; key->name; key++)
        text_offer(&nearest, key->name);
    return document_fail(document, node,
                         "unknown key " TEXT_QUOTED "; the nearest valid key is '%s'", name,
                         nearest.best);
}

static bool fail_shape(struct document *document, const struct schema_key *key,
                       const yaml_node_t *node)
{
    static const char *const shapes[] = {
        [SCHEMA_TEXT] = "one value",
        [SCHEMA_LIST] = "a list of names",
        [SCHEMA_MAPPING] = "NAME: VALUE pairs",
    };
    return document_fail(document, node, "'%s' needs %s; write it like '%s: %s'", key->name,
                         shapes[key->shape], key->name, key->example);
}

static bool check_list(struct document *document, const struct schema_key *key, yaml_node_t *list)
{
    if (document_count(list) > MAX_LIST)
        return document_fail(document, list, "'%s' is too long; list at most %d", key->name,
                             MAX_LIST);
    for (size_t i = 0; i < document_count(list); i++) {
        const yaml_node_t *item = document_item(document, list, i);
        const char *text = document_text(item);
        if (!text || !*text)
            return fail_shape(document, key, item);
        for (size_t earlier = 0; earlier < i; earlier++)
            if (!strcmp(text, document_text(document_item(document, list, earlier))))
                return document_fail(document, item,
                                     "'%s' lists " TEXT_QUOTED " twice; keep one of them",
                                     key->name, text);
    }
    return true;
}

static bool is_mapping(const yaml_node_t *node)
{
    return node->type == YAML_MAPPING_NODE || document_is_null(node);
}

static bool check_shape(struct document *document, const struct schema_key *key, yaml_node_t *value)
{
    if (key->shape == SCHEMA_TEXT)
        return (document_text(value) && *document_text(value)) || fail_shape(document, key, value);
    if (key->required && !document_count(value))
        return fail_shape(document, key, value);
    if (key->shape == SCHEMA_LIST)
        return check_list(document, key, value);
    return is_mapping(value) || fail_shape(document, key, value);
}

static yaml_node_t *find_value(struct document *document, yaml_node_t *mapping, const char *name)
{
    for (size_t i = 0; i < document_count(mapping); i++)
        if (!strcmp(document_text(document_key(document, mapping, i)), name))
            return document_value(document, mapping, i);
    return NULL;
}

bool schema_read(struct reader *reader, const struct schema *schema, const yaml_node_t *owner,
                 yaml_node_t *mapping)
{
    struct document *document = &reader->document;
    if (!is_mapping(mapping))
        return document_fail(document, mapping, "%s needs KEY: VALUE pairs; start with '%s: %s'",
                             schema->what, schema->keys->name, schema->keys->example);
    for (size_t i = 0; i < document_count(mapping); i++)
        if (!check_known(document, schema, document_key(document, mapping, i)))
            return false;

    for (const struct schema_key *key = schema->keys; key->name; key++) {
        yaml_node_t *value = find_value(document, mapping, key->name);
        if (!value && key->required)
            return document_fail(document, owner, "%s needs '%s'; add a line like '%s: %s'",
                                 schema->what, key->name, key->name, key->example);
        if (value && !(check_shape(document, key, value) && key->read(reader, value)))
            return false;
    }
    return true;
}

bool schema_read_name(struct reader *reader, const yaml_node_t *node, const struct name_rule *rule,
                      char **name)
{
    const char *text = document_text(node);
    if (!name_is_valid(rule, text))
        return document_fail(&reader->document, node, TEXT_QUOTED " is not a valid name; %s", text,
                             rule->advice);
    *name = host_format("%s", text);
    return true;
}
