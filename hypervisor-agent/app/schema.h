/* Reads a manifest's mappings by table. All that return false have said why. */
#pragma once

#include "app/app.h"
#include "app/document.h"
#include "app/name.h"

struct reader {
    struct document document;
    struct app *app;
    struct app_function *function; /* the one being read */
    size_t filter_bytes;           /* of the topics so far */
};

enum schema_shape {
    SCHEMA_TEXT,
    SCHEMA_LIST, /* of texts, all different; one text alone is a list too */
    SCHEMA_MAPPING,
};

struct schema_key {
    const char *name;
    /* Gets a value of the right shape. */
    bool (*read)(struct reader *reader, yaml_node_t *value);
    const char *example; /* of a value */
    enum schema_shape shape;
    bool required; /* and not empty */
};

struct schema {
    const char *what;               /* such as "a function" */
    const struct schema_key *keys;  /* read in this order; the last has no name */
    const struct schema *neighbour; /* whose keys land here when they are wrongly indented */
};

extern const struct schema schema_of_app, schema_of_function;

/* A missing key is reported at `owner`. */
bool schema_read(struct reader *reader, const struct schema *schema, const yaml_node_t *owner,
                 yaml_node_t *mapping);

bool schema_read_name(struct reader *reader, const yaml_node_t *node, const struct name_rule *rule,
                      char **name);
