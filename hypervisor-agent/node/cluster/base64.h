/* The caller frees what these return. */
#pragma once

#include <stddef.h>

char *base64_encode(const void *bytes, size_t size);
/* A NUL follows the bytes. Text that is NULL or malformed gives none. */
void *base64_decode(const char *text, size_t *size);
