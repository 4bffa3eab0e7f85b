/* How calls are spelled, alike in logs, metrics and spans. */
#pragma once

#include "abi/tally.h"

#include <stdbool.h>

/* No function is called this, since their names have a slash. */
#define ENDINGS_HTTP_CALLER "http"

extern const char *const endings_names[SURE_ENDINGS];

#define ENDINGS_SPELLED(field) (3 * sizeof(((struct sure_entry *)0)->field) + 1)

/* Each is one word of ASCII, with % escapes. */
struct entry_texts {
    char method[ENDINGS_SPELLED(method)], path[ENDINGS_SPELLED(path)];
    char client[ENDINGS_SPELLED(client)]; /* empty unless it came over HTTP */
    char trace[ENDINGS_SPELLED(trace)];
    const char *failure; /* NULL if the function answered */
};

void endings_spell_entry(struct entry_texts *texts, const struct sure_entry *entry, bool is_http);
