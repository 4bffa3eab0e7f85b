#include "state/dossier.h"

#include "app/record.h"
#include "app/text.h"

#include <stdlib.h>
#include <string.h>

#define VERSIONS "versions" /* newest first */
#define EDITION "edition"
#define KEPT_VERSIONS 10

int64_t dossier_number(const json_t *dossier, const char *key)
{
    return json_integer_value(json_object_get(dossier, key));
}

const json_t *dossier_entry(const json_t *dossier, const char *key, const char *name)
{
    return json_object_get(json_object_get(dossier, key), name);
}

void dossier_set_entry(json_t *dossier, const char *key, const char *name, json_t *value)
{
    if (!json_object_get(dossier, key))
        json_object_set_new(dossier, key, json_object());
    if (value)
        json_object_set_new(json_object_get(dossier, key), name, value);
    else
        json_object_del(json_object_get(dossier, key), name);
}

static json_t *newest(const json_t *dossier)
{
    return json_array_get(json_object_get(dossier, VERSIONS), 0);
}

json_t *dossier_copy(const json_t *dossier)
{
    json_t *copy = json_object(), *value, *version;
    const char *key;
    size_t i;
    json_object_foreach ((json_t *)dossier, key, value) {
        bool has_records = !strcmp(key, VERSIONS);
        json_t *own = has_records ? json_array() : json_deep_copy(value);
        if (has_records)
            json_array_foreach (value, i, version)
                json_array_append_new(own, json_copy(version));
        json_object_set_new(copy, key, own);
    }
    return copy;
}

const json_t *dossier_record(const json_t *dossier)
{
    return json_object_get(newest(dossier), "record");
}

int64_t dossier_version(const json_t *dossier)
{
    return dossier_number(newest(dossier), "number");
}

uint64_t dossier_edition(const json_t *dossier)
{
    return newest(dossier) ? dossier_number(newest(dossier), EDITION) | 1 : 0;
}

void dossier_renew(json_t *dossier)
{
    uint64_t edition;
    arc4random_buf(&edition, sizeof edition);
    json_object_set_new(newest(dossier), EDITION, json_integer((json_int_t)(edition >> 1)));
}

static bool is_passing(const json_t *version)
{
    return json_is_true(json_object_get(version, "passing"));
}

bool dossier_is_passing(const json_t *dossier)
{
    return is_passing(newest(dossier));
}

void dossier_push(json_t *dossier, json_t *record, bool passing)
{
    json_t *version = json_pack("{sI so so*}", "number", (json_int_t)dossier_version(dossier) + 1,
                                "record", record, "passing", passing ? json_true() : NULL);
    if (!json_object_get(dossier, VERSIONS))
        json_object_set_new(dossier, VERSIONS, json_array());
    json_t *versions = json_object_get(dossier, VERSIONS);
    json_array_insert_new(versions, 0, version);
    dossier_renew(dossier);
    for (size_t i = 0, alike = 0; i < json_array_size(versions); i++)
        if (is_passing(json_array_get(versions, i)) == passing && ++alike > KEPT_VERSIONS)
            json_array_remove(versions, i);
}

bool dossier_pop(json_t *dossier)
{
    json_t *versions = json_object_get(dossier, VERSIONS);
    if (json_array_size(versions) < 2)
        return false;
    json_array_remove(versions, 0);
    dossier_renew(dossier);
    return true;
}

bool dossier_forget_oldest(json_t *dossier)
{
    json_t *versions = json_object_get(dossier, VERSIONS);
    return json_array_size(versions) > 1 &&
           !json_array_remove(versions, json_array_size(versions) - 1);
}

void dossier_clear(json_t *dossier, bool with_data)
{
    static const char *const keys[] = {VERSIONS, DOSSIER_RANK, DOSSIER_BOUNDS, DOSSIER_PLACES};
    for (size_t i = 0; i < sizeof keys / sizeof *keys; i++)
        json_object_del(dossier, keys[i]);
    if (!with_data)
        return;
    json_object_del(dossier, DOSSIER_SECRETS);
    json_object_del(dossier, DOSSIER_HOME);
    json_object_set_new(dossier, DOSSIER_PURGES,
                        json_integer(dossier_number(dossier, DOSSIER_PURGES) + 1));
}

json_t *dossier_lasting(const json_t *dossier)
{
    json_t *copy = dossier_copy(dossier), *versions = json_object_get(copy, VERSIONS);
    for (size_t i = json_array_size(versions); i-- > 0;)
        if (is_passing(json_array_get(versions, i)))
            json_array_remove(versions, i);
    if (newest(copy) || json_object_size(json_object_get(copy, DOSSIER_SECRETS)) ||
        json_object_get(copy, DOSSIER_REVISION) || json_object_get(copy, DOSSIER_OWES_PURGE))
        return copy;
    json_decref(copy);
    return NULL;
}

static bool uses_secret(const json_t *record, const char *name)
{
    json_t *function, *listed;
    size_t i, n;
    json_array_foreach (json_object_get(record, RECORD_FUNCTIONS), i, function)
        json_array_foreach (json_object_get(function, RECORD_SECRETS), n, listed)
            if (json_is_string(listed) && !strcmp(json_string_value(listed), name))
                return true;
    listed = json_object_get(record, RECORD_EXPORT_SECRET);
    return json_is_string(listed) && !strcmp(json_string_value(listed), name);
}

bool dossier_set_secret(json_t *dossier, const char *app, const char *name, const char *escaped)
{
    bool is_used = uses_secret(dossier_record(dossier), name);
    if (!escaped && !dossier_entry(dossier, DOSSIER_SECRETS, name))
        return text_complain("%s has no secret %s; see 'sure secret list %s'", app, name, app);
    if (!escaped && is_used)
        return text_complain("%s could not start again without %s; first deploy it without that",
                             app, name);
    dossier_set_entry(dossier, DOSSIER_SECRETS, name, escaped ? json_string(escaped) : NULL);
    if (is_used)
        dossier_renew(dossier);
    return true;
}

void dossier_add_images_of(const json_t *record, json_t *set)
{
    json_t *function;
    size_t i;
    json_array_foreach (json_object_get(record, RECORD_FUNCTIONS), i, function) {
        const char *hash = json_string_value(json_object_get(function, RECORD_IMAGE));
        if (hash)
            json_object_set_new(set, hash, json_true());
    }
}

void dossier_add_images(const json_t *dossier, json_t *set)
{
    json_t *version;
    size_t i;
    json_array_foreach (json_object_get(dossier, VERSIONS), i, version)
        dossier_add_images_of(json_object_get(version, "record"), set);
}
