/* A test function is a table of actions, chosen by the last segment of the request's path. */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sure.h>

struct action {
    const char *name;
    sure_msg *(*run)(sure_msg *request);
};

#define ACTION(name) \
    {                \
#name, name  \
    }

/* A call has no path, so it names its action in a header. */
#define ACTIONS(...)                                                  \
    sure_msg *sure_handle(sure_msg *request)                          \
    {                                                                 \
        static const struct action actions[] = {__VA_ARGS__};         \
        const char *name = sure_header(request, "Action");            \
        name = name ? name : strrchr(sure_path(request), '/') + 1;    \
        for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) \
            if (!strcmp(name, actions[i].name))                       \
                return actions[i].run(request);                       \
        return NULL;                                                  \
    }

/* From the query, or else from a header; 0 if absent. */
static inline long number(const sure_msg *request, const char *name)
{
    const char *text = sure_query(request, name);
    text = text ? text : sure_header(request, name);
    return text ? strtol(text, NULL, 0) : 0;
}

static inline sure_msg *error_name(int result)
{
    return sure_printf("%s", result ? strerrorname_np(-result) : "OK");
}
