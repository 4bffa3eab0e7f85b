/* Numbers with units, such as "30s" and "1.5 GiB". */
#pragma once

#include "app/document.h"

#include <stdint.h>

struct quantity_kind;
extern const struct quantity_kind quantity_duration; /* in nanoseconds */
extern const struct quantity_kind quantity_size;     /* in bytes */
extern const struct quantity_kind quantity_count;

/* Reads a scalar, or says what is wrong with it. */
bool quantity_read(const struct document *document, const yaml_node_t *node,
                   const struct quantity_kind *kind, uint64_t min, uint64_t max, uint64_t *result);
/* The same for the value of a command's option. */
bool quantity_parse(const char *option, const char *text, const struct quantity_kind *kind,
                    uint64_t min, uint64_t max, uint64_t *result);
