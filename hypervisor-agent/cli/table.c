#include "cli/table.h"

#include "host/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

/* Row 0 holds the headings. The caller frees the text. */
static char *cell(const json_t *rows, size_t row, const struct table_column *column)
{
    if (!row)
        return host_format("%s", column->heading);
    const json_t *value = json_object_get(json_array_get(rows, row - 1), column->key);
    if (json_is_number(value) && column->unit)
        return host_format("%.*f", column->decimals, json_number_value(value) / column->unit);
    if (json_is_integer(value))
        return host_format("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    return host_format("%s", json_is_string(value) ? json_string_value(value) : "-");
}

void table_print(FILE *out, const struct table_column *columns, const json_t *rows)
{
    size_t count = 0;
    while (columns[count].key)
        count++;
    int *widths = host_calloc(count, sizeof *widths);
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        for (size_t column = 0; column + 1 < count; column++) {
            char *text = cell(rows, row, &columns[column]);
            widths[column] = MAX(widths[column], (int)strlen(text));
            free(text);
        }
    }
    for (size_t row = 0; row <= json_array_size(rows); row++) {
        for (size_t column = 0; column < count; column++) {
            char *text = cell(rows, row, &columns[column]);
            fprintf(out, "%-*s%s", widths[column], text, column + 1 < count ? "  " : "\n");
            free(text);
        }
    }
    free(widths);
}

void table_print_json(const json_t *rows)
{
    json_dumpf(rows, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
}
