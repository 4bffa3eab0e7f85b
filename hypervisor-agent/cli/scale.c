/* sure scale */
#include "abi/bounds.h"
#include "app/name.h"
#include "app/quantity.h"
#include "app/text.h"
#include "cli/command.h"
#include "cli/control.h"
#include "cli/deploy.h"

#include <stdlib.h>

static const char *min_text, *max_text;
static bool wants_reset;

static bool add_bound(json_t *request, const char *key, const char *text, uint64_t *count)
{
    if (!text)
        return true;
    return quantity_parse("the count", text, &quantity_count, 0, SURE_MAX_INSTANCES, count) &&
           !json_object_set_new(request, key, json_integer((json_int_t)*count));
}

static bool add_bounds(json_t *request, const char *exact)
{
    if ((exact != NULL) + (min_text || max_text) + wants_reset > 1)
        return text_complain("give one of: a count; --min and --max; --reset");
    uint64_t min = 0, max = SURE_MAX_INSTANCES;
    return add_bound(request, "min", exact ? exact : min_text, &min) &&
           add_bound(request, "max", exact ? exact : max_text, &max) &&
           (min <= max || text_complain("--max is below --min; raise it to %lu", min));
}

static int run(struct words operands)
{
    const char *app, *function;
    if (!name_split(operands.items[0], &app, &function))
        return COMMAND_EXIT_USAGE;
    json_t *request = json_pack("{ss ss ss sb}", "command", "scale", "app", app, "function",
                                function, "reset", wants_reset);
    if (!add_bounds(request, operands.count > 1 ? operands.items[1] : NULL))
        return COMMAND_EXIT_USAGE;
    /* A change, if there is one, and then a look. */
    json_t *look = json_pack("{ss ss ss}", "command", "function", "app", app, "function", function);
    bool is_change = operands.count > 1 || min_text || max_text || wants_reset;
    json_t *bounds = !is_change || deploy_announce(control_ask(request)) ? control_ask(look) : NULL;
    if (!bounds)
        return EXIT_FAILURE;
    printf("%s/%s: %" JSON_INTEGER_FORMAT " to %" JSON_INTEGER_FORMAT " instances\n", app, function,
           json_integer_value(json_object_get(bounds, "min")),
           json_integer_value(json_object_get(bounds, "max")));
    json_decref(bounds);
    return EXIT_SUCCESS;
}

static const struct command_option options[] = {
    {"min", "N", "keep at least so many", .text = &min_text},
    {"max", "N", "start at most so many; 0 turns the function off", .text = &max_text},
    {"reset", NULL, "go back to the manifest's bounds", .flag = &wants_reset},
    {0},
};

const struct command command_scale = {
    .name = "scale",
    .operands = "APP/FUNCTION [N]",
    .summary = "Show or override how many instances a function has",
    .min_operands = 1,
    .max_operands = 2,
    .options = options,
    .run = run,
};
