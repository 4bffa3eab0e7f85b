#include "app/quantity.h"

#include "abi/bounds.h"
#include "app/text.h"
#include "host/host.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

struct unit {
    const char *name;
    uint64_t scale;
};

struct quantity_kind {
    const char *what, *advice;
    struct unit units[6]; /* largest first, up to one with no name */
};

const struct quantity_kind quantity_duration = {
    "a duration",
    "write a number and ms, s, m or h, like 30s",
    {{"h", 3600 * SURE_SECOND}, {"m", 60 * SURE_SECOND}, {"s", SURE_SECOND}, {"ms", SURE_MS}},
};

/* "MB" is left out, since people mean two different things by it. */
const struct quantity_kind quantity_size = {
    "a size",
    "write a number and B, KiB, MiB or GiB, like 64MiB",
    {{"GiB", SURE_GIB}, {"MiB", SURE_MIB}, {"KiB", SURE_KIB}, {"B", 1}, {"", 1}},
};

const struct quantity_kind quantity_count = {"a whole number", "write only digits", {{"", 1}}};

static bool parse(const struct quantity_kind *kind, const char *text, long double *value)
{
    /* strtold alone would also take signs, exponents, hexadecimal and "nan". */
    char *end;
    long double number = strtold(text, &end);
    if (end == text || end != text + strspn(text, TEXT_DIGITS "."))
        return false;
    const char *name = end + strspn(end, " ");
    for (const struct unit *unit = kind->units; unit->name; unit++) {
        if (!strcmp(unit->name, name)) {
            *value = number * unit->scale;
            return unit->scale > 1 || !strchr(text, '.');
        }
    }
    return false;
}

static const struct unit *largest_whole_unit(const struct quantity_kind *kind, uint64_t value)
{
    const struct unit *unit = kind->units;
    while (unit[1].name && (!value || value % unit->scale))
        unit++;
    return unit;
}

/* NULL, having set *result; or text for the caller to free. */
static char *fault_in(const char *text, const struct quantity_kind *kind, uint64_t min,
                      uint64_t max, uint64_t *result)
{
    long double value;
    if (!parse(kind, text, &value))
        return host_format(TEXT_QUOTED " is not %s; %s", text, kind->what, kind->advice);
    value += 0.5; /* so that cutting the fraction off rounds */
    if (value < min || value >= max + 1) {
        const struct unit *low = largest_whole_unit(kind, min);
        const struct unit *high = largest_whole_unit(kind, max);
        return host_format(TEXT_QUOTED " is out of range; use %" PRIu64 "%s to %" PRIu64 "%s", text,
                           min / low->scale, low->name, max / high->scale, high->name);
    }
    *result = value;
    return NULL;
}

bool quantity_parse(const char *option, const char *text, const struct quantity_kind *kind,
                    uint64_t min, uint64_t max, uint64_t *result)
{
    char *fault = fault_in(text, kind, min, max, result);
    if (fault)
        text_complain("%s %s", option, fault);
    free(fault);
    return !fault;
}

bool quantity_read(const struct document *document, const yaml_node_t *node,
                   const struct quantity_kind *kind, uint64_t min, uint64_t max, uint64_t *result)
{
    char *fault = fault_in(document_text(node), kind, min, max, result);
    if (fault)
        document_fail(document, node, "%s", fault);
    free(fault);
    return !fault;
}
