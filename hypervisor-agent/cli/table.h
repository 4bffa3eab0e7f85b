/* Prints an array of objects. */
#pragma once

#include <jansson.h>
#include <stdio.h>

struct table_column {
    const char *key, *heading; /* the last has neither */
    double unit;               /* with this, a number is shown in it, and to `decimals` */
    int decimals;
};

void table_print(FILE *out, const struct table_column *columns, const json_t *rows);
/* On standard output. */
void table_print_json(const json_t *rows);
