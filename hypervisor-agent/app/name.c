#include "app/name.h"

#include "abi/bounds.h"
#include "app/text.h"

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
