/* The names of apps, domains and functions. They appear in host names and in file names. */
#pragma once

#include <stdbool.h>

struct name_rule {
    const char *alphabet;
    const char *advice; /* what to do about a name that breaks the rule */
};

extern const struct name_rule name_of_app; /* and of a domain */
extern const struct name_rule name_of_function;

bool name_is_valid(const struct name_rule *rule, const char *name);

/* For a name from the command line: says on standard error what is wrong with it. */
bool name_check(const struct name_rule *rule, const char *what, const char *name);
