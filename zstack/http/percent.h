/* Percent-encoding (RFC 3986, 2.1). */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#define PERCENT_GROWTH 3

/* Leaves only letters, digits and the characters of `plain` as they are. Returns the final NUL. */
char *percent_encode(char *out, const char *text, size_t size, const char *plain);
/* In place. False for a bad escape, or %00. */
bool percent_decode(char *text);
