/* The keys of one function in a manifest. */
#include "abi/bounds.h"
#include "app/event_keys.h"
#include "app/files.h"
#include "app/language.h"
#include "app/policy_keys.h"
#include "app/quantity.h"
#include "app/scale_key.h"
#include "app/schema.h"
#include "app/sidecar_keys.h"
#include "app/text.h"
#include "app/url_key.h"
#include "host/host.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every path in a manifest goes through here. */
static bool check_path(struct reader *reader, const yaml_node_t *node, struct stat *status)
{
    const char *path = document_text(node);
    if (path[0] == '/' || text_has_control(path))
        return document_fail(&reader->document, node,
                             TEXT_QUOTED " is not a plain relative path; write one like src/main.c",
                             path);
    /* Far quicker than realpath, which is left to say what is wrong, or to allow a way round. */
    int fd = files_open_beneath(reader->app->folder, path, O_PATH);
    bool is_inside = fd >= 0 && !fstat(fd, status);
    if (fd >= 0)
        close(fd);
    if (is_inside)
        return true;
    char resolved[PATH_MAX];
    char *joined = host_format("%s/%s", reader->app->folder, path);
    int error = !realpath(joined, resolved) || stat(resolved, status) ? errno : 0;
    free(joined);
    if (error)
        return document_fail(&reader->document, node,
                             "cannot find " TEXT_QUOTED ": %s; give its path from the app's folder",
                             path, strerror(error));
    if (!files_is_inside(reader->app->folder, resolved))
        return document_fail(&reader->document, node,
                             TEXT_QUOTED " leads outside the app's folder; copy it into the folder",
                             path);
    return true;
}

static bool check_file(struct reader *reader, const yaml_node_t *node)
{
    struct stat status = {0};
    return check_path(reader, node, &status) &&
           (S_ISREG(status.st_mode) ||
            document_fail(&reader->document, node, TEXT_QUOTED " is not a file; name one",
                          document_text(node)));
}

static bool check_source(struct reader *reader, const yaml_node_t *node)
{
    if (!check_file(reader, node))
        return false;
    if (language_of_source(document_text(node)))
        return true;
    char *known = language_list_sources();
    document_fail(&reader->document, node,
                  "a source like " TEXT_QUOTED " is not supported; list only %s (headers need no "
                  "entry)",
                  document_text(node), known);
    free(known);
    return false;
}

static bool check_bundled(struct reader *reader, const yaml_node_t *node)
{
    if (!check_path(reader, node, &(struct stat){0}))
        return false;
    char *segments = host_format("/%s/", document_text(node));
    bool climbs = strstr(segments, "/../") != NULL;
    free(segments);
    return !climbs || document_fail(&reader->document, node,
                                    TEXT_QUOTED " has a '..'; give its path from the app's folder",
                                    document_text(node));
}

/* It goes into a command line and a pattern. */
static bool check_library(struct reader *reader, const yaml_node_t *node)
{
    const char *name = document_text(node);
    return (isalnum((unsigned char)name[0]) &&
            text_made_of(name, TEXT_UPPER TEXT_LOWER TEXT_DIGITS "_+-.")) ||
           document_fail(&reader->document, node,
                         TEXT_QUOTED " is not a library's name; write one like z, for libz.a",
                         name);
}

static bool read_texts(struct reader *reader, yaml_node_t *list,
                       bool (*check)(struct reader *, const yaml_node_t *), char ***texts,
                       size_t *count)
{
    *texts = host_calloc(document_count(list), sizeof **texts);
    for (size_t i = 0; i < document_count(list); i++) {
        const yaml_node_t *item = document_item(&reader->document, list, i);
        if (!check(reader, item))
            return false;
        (*texts)[(*count)++] = host_format("%s", document_text(item));
    }
    return true;
}

static bool read_source(struct reader *reader, yaml_node_t *list)
{
    struct app_function *function = reader->function;
    return read_texts(reader, list, check_source, &function->sources, &function->source_count);
}

static bool check_is_built(struct reader *reader, const yaml_node_t *list, const char *key)
{
    return reader->function->source_count || !document_count(list) ||
           document_fail(&reader->document, list,
                         "'%s' goes into the image as it is built, so it needs 'source'; remove it",
                         key);
}

static bool read_files(struct reader *reader, yaml_node_t *list)
{
    struct app_function *function = reader->function;
    return check_is_built(reader, list, "files") &&
           read_texts(reader, list, check_bundled, &function->files, &function->file_count);
}

static bool read_libs(struct reader *reader, yaml_node_t *list)
{
    struct app_function *function = reader->function;
    return check_is_built(reader, list, "libs") &&
           read_texts(reader, list, check_library, &function->libraries, &function->library_count);
}

static bool read_entry(struct reader *reader, yaml_node_t *value)
{
    struct app_function *function = reader->function;
    const char *text = document_text(value);
    const char *rest = text + strspn(text, TEXT_UPPER TEXT_LOWER TEXT_DIGITS "_");
    if (!language_is_used(&language_python, function))
        return document_fail(&reader->document, value, "'entry' is for a Python source; remove it");
    if (rest == text || (*rest && strcmp(rest, "()") != 0))
        return document_fail(&reader->document, value,
                             TEXT_QUOTED " is not a name in the first source; write one like "
                                         "server, or create_server() for a factory",
                             text);
    function->entry = host_format("%s", text);
    return true;
}

static bool read_binary(struct reader *reader, yaml_node_t *value)
{
    struct app_function *function = reader->function;
    if (function->source_count || function->image)
        return document_fail(&reader->document, value,
                             "'%s' has its code twice; keep one of source, binary and unikraft",
                             function->name);
    if (!check_file(reader, value))
        return false;
    function->image = host_format("%s/%s", reader->app->folder, document_text(value));
    return true;
}

static bool read_unikraft(struct reader *reader, yaml_node_t *value)
{
    reader->function->is_unikraft = true;
    return read_binary(reader, value);
}

static bool has_dot_or_empty_segment(const char *route)
{
    for (const char *slash = route; slash; slash = strchr(slash + 1, '/')) {
        size_t length = strcspn(slash + 1, "/");
        if (slash[1] && length <= 2 && strspn(slash + 1, ".") == length)
            return true;
    }
    return false;
}

static bool has_percent_escape(const char *route)
{
    for (const char *at = route; (at = strchr(at, '%')); at++)
        if (isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]))
            return true;
    return false;
}

/* Routes that would never match what their author had in mind. */
static const char *route_problem(const char *route)
{
    if (route[0] != '/')
        return "is not a path; start it with '/'";
    if (strlen(route) > SURE_MAX_ROUTE)
        return "is too long; shorten it";
    if (text_has_control(route))
        return "holds a control character; remove it";
    if (strpbrk(route, "?#"))
        return "has a query or a fragment; write only the path";
    if (strpbrk(route, "*{}<>") || strstr(route, "/:"))
        return "is a pattern; write only the prefix, which gets every path below it";
    if (has_dot_or_empty_segment(route))
        return "has an empty, '.' or '..' segment; remove it";
    if (has_percent_escape(route))
        return "has a % escape, but paths are matched decoded; write the character itself";
    return NULL;
}

static bool read_route(struct reader *reader, yaml_node_t *value)
{
    const char *text = document_text(value), *problem = route_problem(text);
    if (problem)
        return document_fail(&reader->document, value, "the route " TEXT_QUOTED " %s", text,
                             problem);
    int length = strlen(text);
    if (length > 1 && text[length - 1] == '/')
        length--;
    const char *route = reader->function->route = host_format("%.*s", length, text);

    for (struct app_function *other = reader->app->functions; other < reader->function; other++)
        if (other->route && !strcmp(other->route, route))
            return document_fail(&reader->document, value,
                                 "the route " TEXT_QUOTED " is taken by '%s'; choose another",
                                 route, other->name);
    return true;
}

static const char *variable_problem(const yaml_node_t *env, const char *name,
                                    const yaml_node_t *value)
{
    if (!name_is_variable(name))
        return "is not a valid name; write NAME: VALUE, where NAME has only letters, digits and "
               "'_', and no digit first";
    if (!document_text(value))
        return "needs text as its value; put the value in quotes";
    /* YAML reads {A: hello, world} as two variables. */
    if (env->data.mapping.style == YAML_FLOW_MAPPING_STYLE && document_is_null(value) &&
        !*document_text(value))
        return "has no value; quote a value that is empty or holds a comma";
    return NULL;
}

static bool read_env(struct reader *reader, yaml_node_t *env)
{
    struct app_function *function = reader->function;
    function->env = host_calloc(document_count(env), sizeof *function->env);
    size_t size = 0;
    for (size_t i = 0; i < document_count(env); i++) {
        const yaml_node_t *key = document_key(&reader->document, env, i);
        const yaml_node_t *value = document_value(&reader->document, env, i);
        const char *name = document_text(key), *problem = variable_problem(env, name, value);
        if (problem)
            return document_fail(&reader->document, key, "the variable " TEXT_QUOTED " %s", name,
                                 problem);
        char *variable = host_format("%s=%s", name, document_text(value));
        function->env[function->env_count++] = variable;
        size += strlen(variable) + 1 + sizeof variable;
        if (size > SURE_MAX_ENV)
            return document_fail(&reader->document, key, "'env' is too large; keep it to %luKiB",
                                 SURE_MAX_ENV / SURE_KIB);
    }
    return true;
}

static bool read_secrets(struct reader *reader, yaml_node_t *list)
{
    struct app_function *function = reader->function;
    function->secrets = host_calloc(document_count(list), sizeof *function->secrets);
    for (size_t i = 0; i < document_count(list); i++) {
        const yaml_node_t *item = document_item(&reader->document, list, i);
        const char *name = document_text(item);
        /* It is not quoted, since it may be the value itself. */
        if (!name_is_variable(name))
            return document_fail(&reader->document, item,
                                 "a secret's name is not valid; " NAME_OF_SECRET_ADVICE);
        size_t length = strlen(name);
        for (size_t n = 0; n < function->env_count; n++)
            if (!strncmp(function->env[n], name, length) && function->env[n][length] == '=')
                return document_fail(&reader->document, item,
                                     TEXT_QUOTED " is in 'env' too; keep one of them", name);
        function->secrets[function->secret_count++] = host_format("%s", name);
    }
    return true;
}

static bool read_timeout(struct reader *reader, yaml_node_t *value)
{
    return quantity_read(&reader->document, value, &quantity_duration, SURE_MIN_TIMEOUT,
                         SURE_MAX_TIMEOUT, &reader->function->timeout);
}

static bool read_memory(struct reader *reader, yaml_node_t *value)
{
    return quantity_read(&reader->document, value, &quantity_size, SURE_MIN_MEMORY, SURE_MAX_MEMORY,
                         &reader->function->memory);
}

static bool read_max_body(struct reader *reader, yaml_node_t *value)
{
    return quantity_read(&reader->document, value, &quantity_size, 0, SURE_MAX_BODY,
                         &reader->function->max_body);
}

static bool read_concurrency(struct reader *reader, yaml_node_t *value)
{
    return quantity_read(&reader->document, value, &quantity_count, 1, SURE_MAX_CONCURRENCY,
                         &reader->function->concurrency);
}

static const struct schema_key keys[] = {
    {"source", read_source, "[main.c]", .shape = SCHEMA_LIST},
    {"binary", read_binary, "main.img", .shape = SCHEMA_TEXT},
    {"unikraft", read_unikraft, "main_qemu-x86_64", .shape = SCHEMA_TEXT},
    {"url", url_key_read, "https://rates.example", .shape = SCHEMA_TEXT},
    {"cloudevents", url_key_read_cloudevents, "structured", .shape = SCHEMA_TEXT},
    {"route", read_route, "/api", .shape = SCHEMA_TEXT},
    {"calls", policy_keys_read_calls, "[price, cart]", .shape = SCHEMA_LIST},
    {"accepts", policy_keys_read_accepts, "[billing/report]", .shape = SCHEMA_LIST},
    {"store", policy_keys_read_store, "true", .shape = SCHEMA_TEXT},
    {"env", read_env, "{GREETING: hello}", .shape = SCHEMA_MAPPING},
    {"timeout", read_timeout, "30s", .shape = SCHEMA_TEXT},
    {"memory", read_memory, "128MiB", .shape = SCHEMA_TEXT},
    {"max_body", read_max_body, "32MiB", .shape = SCHEMA_TEXT},
    {"concurrency", read_concurrency, "128", .shape = SCHEMA_TEXT},
    {"files", read_files, "[static]", .shape = SCHEMA_LIST},
    {"libs", read_libs, "[jansson]", .shape = SCHEMA_LIST},
    {"entry", read_entry, "server", .shape = SCHEMA_TEXT},
    {"scale", scale_key_read, "{min: 0, max: 8, idle: 60s, slo: 50ms}", .shape = SCHEMA_MAPPING},
    {"secrets", read_secrets, "[token]", .shape = SCHEMA_LIST},
    {"rate", sidecar_keys_read_rate, "1000/s", .shape = SCHEMA_TEXT},
    {"burst", sidecar_keys_read_burst, "50", .shape = SCHEMA_TEXT},
    {"access_log", sidecar_keys_read_access_log, "true", .shape = SCHEMA_TEXT},
    {"filters", sidecar_keys_read_filters, "{deny: [PRIVATE KEY]}", .shape = SCHEMA_MAPPING},
    {"topics", event_keys_read_topics, "[prices/#]", .shape = SCHEMA_LIST},
    {"schedule", event_keys_read_schedule, "30s", .shape = SCHEMA_TEXT},
    {0},
};

const struct schema schema_of_function = {"a function", keys, &schema_of_app};
