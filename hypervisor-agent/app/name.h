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

/* Of an environment variable, and so of a secret. */
bool name_is_variable(const char *name);
#define NAME_OF_SECRET_ADVICE "use only letters, digits and '_', with no digit first"

/* The same check of APP/FUNCTION. Its parts last as long as the process and the text. */
bool name_split(const char *text, const char **app, const char **function);
