/* The request line of a call to an outside service, made of what a hostile function has set. */
#pragma once

#include <stdbool.h>

bool outbound_method_is_valid(const char *method);

/* Whether a decoded path stays below the url's own, however the server reads it. */
bool outbound_path_is_valid(const char *path);

/*
 * `base` is the url's path, as it goes out. `path` is valid and decoded; `query` is encoded, or
 * NULL. The caller frees the result, which is NULL without memory.
 */
char *outbound_target(const char *base, const char *path, const char *query);
