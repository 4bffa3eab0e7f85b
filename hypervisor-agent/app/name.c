#include "app/name.h"

#include "abi/bounds.h"
#include "app/text.h"
#include "host/host.h"

#include <ctype.h>
#include <string.h>

_Static_assert(SURE_MAX_NAME == 63, "the advice spells the limit out");

const struct name_rule name_of_app = {
    TEXT_LOWER TEXT_DIGITS "-",
    "use 1 to 63 lower-case letters and digits, with '-' between words",
};

/* A function's name is never looked up in DNS, so it may be spelled like its source file. */
const struct name_rule name_of_function = {
    TEXT_LOWER TEXT_DIGITS "-_",
    "use 1 to 63 lower-case letters and digits, with '-' or '_' between words",
};

bool name_is_valid(const struct name_rule *rule, const char *name)
{
    size_t length = strlen(name);
    return text_made_of(name, rule->alphabet) && length <= SURE_MAX_NAME && isalnum(name[0]) &&
           isalnum(name[length - 1]);
}

bool name_check(const struct name_rule *rule, const char *what, const char *name)
{
    return name_is_valid(rule, name) ||
           text_complain(TEXT_QUOTED " is not a valid %s name; %s", name, what, rule->advice);
}

bool name_is_variable(const char *name)
{
    return text_made_of(name, TEXT_UPPER TEXT_LOWER TEXT_DIGITS "_") && !isdigit(name[0]);
}

bool name_split(const char *text, const char **app, const char **function)
{
    const char *slash = strchr(text, '/');
    if (!slash)
        return text_complain(TEXT_QUOTED " is not APP/FUNCTION; write it like shop/front", text);
    *app = host_format("%.*s", (int)(slash - text), text);
    *function = slash + 1;
    return name_check(&name_of_app, "app", *app) &&
           name_check(&name_of_function, "function", *function);
}
