#include "form.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

bool form_text(struct visit *visit, const char *name, const char *label, char *text, size_t size)
{
    const char *value = sure_form(visit->request, name);
    if (!value || !value[strspn(value, " ")])
        return complain(&visit->problem, 400, "The %s is missing.", label);
    if (!set_text(text, size, value))
        return complain(&visit->problem, 400, "The %s is too long.", label);
    for (; *value; value++)
        if (iscntrl((unsigned char)*value))
            return complain(&visit->problem, 400, "The %s holds a control character.", label);
    return true;
}

bool form_number(struct visit *visit, const char *name, const char *label, unsigned least,
                 unsigned most, uint32_t *number)
{
    char text[16] = "", *end;
    if (!FORM_TEXT(visit, name, label, text))
        return false;
    unsigned long value = strtoul(text, &end, 10);
    if (!isdigit((unsigned char)text[0]) || *end || value < least || value > most)
        return complain(&visit->problem, 400, "The %s must be a whole number from %u to %u.", label,
                        least, most);
    *number = value;
    return true;
}
