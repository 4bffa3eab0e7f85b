/* An application as its manifest describes it. Every value here has been checked. */
#pragma once

#include "abi/store.h"
#include "contract/service_kind.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct app_scale {
    uint64_t min, max;
    uint64_t idle, slo; /* nanoseconds; an slo of 0 is none */
};

struct app_function {
    char *name;
    char **sources;      /* relative to the app's folder, and inside it */
    size_t source_count; /* 0 for an image that was built elsewhere */
    char **files;        /* likewise, and with no ".." */
    size_t file_count;
    char **libraries; /* as after -l */
    size_t library_count;
    char *entry;   /* in a Python source: "NAME" or "NAME()"; NULL to go by convention */
    char *route;   /* "/" or "/a/b", with no trailing slash; NULL for an internal function */
    size_t *calls; /* the app's targets */
    size_t call_count;
    char **accepts; /* "APP/FUNCTION" */
    size_t accept_count;
    char **topics; /* filters */
    size_t topic_count;
    char *cron;        /* or NULL */
    uint64_t interval; /* or 0 */
    char **env;        /* "NAME=value" */
    size_t env_count;
    char **secrets; /* names. On a node, the last of `env` hold their values */
    size_t secret_count;
    uint64_t timeout; /* nanoseconds */
    uint64_t memory;  /* bytes */
    uint64_t max_body;
    uint64_t concurrency;
    uint64_t rate_cost; /* nanoseconds for each request; 0 without a limit */
    uint64_t burst;
    bool has_access_log;
    char **filters; /* "NAME=text", once for each text */
    size_t filter_count;
    struct app_scale scale;
    char *image;     /* its path: as the manifest gives it, or once built */
    char *sanitized; /* a program to run in its stead, or NULL */
    bool is_unikraft;
    bool sends_structured;  /* of a `url`: its CloudEvents are JSON */
    enum service_kind kind; /* only SERVICE_INSTANCE has code, an image and instances */
    char *address;          /* of the others: a file or a URL */
};

struct app {
    char *name;
    char *folder;
    char **hosts; /* in lower case */
    size_t host_count;
    char **exports_in, **exports_out; /* filters */
    size_t export_in_count, export_out_count;
    char *export_secret; /* its name, or NULL */
    struct app_function *functions;
    size_t function_count;
    char *
        *outsiders; /* what else its functions call: "APP/FUNCTION", or one of the platform's own */
    size_t outsider_count;
};

/* An app's targets are its functions, then its outsiders. */
static inline size_t app_target_count(const struct app *app)
{
    return app->function_count + app->outsider_count;
}

static inline char *app_target_name(const struct app *app, size_t target)
{
    return target < app->function_count ? app->functions[target].name
                                        : app->outsiders[target - app->function_count];
}

static inline bool app_target_is_store(const struct app *app, size_t target)
{
    return !strcmp(app_target_name(app, target), STORE_TARGET);
}
