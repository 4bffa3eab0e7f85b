#include "money.h"

#include <string.h>

const struct currency all_currencies[CURRENCY_COUNT] = {
    {"USD", 2, "$", 100000000},   {"EUR", 2, "€", 92150000},  {"GBP", 2, "£", 78640000},
    {"CAD", 2, "CA$", 136420000}, {"JPY", 0, "¥", 151370000}, {"TRY", 2, "₺", 3425000000},
};

const struct currency *currency_find(const char *code)
{
    for (size_t i = 0; i < CURRENCY_COUNT; i++)
        if (strcmp(all_currencies[i].code, code) == 0)
            return &all_currencies[i];
    return NULL;
}

struct money_text money_format(money amount, const struct currency *currency)
{
    char digits[32] = "";
    char *first = digits + sizeof digits - 1;
    /* Place 0 is the last digit before the point. */
    for (int place = -(int)currency->decimals; amount || place <= 0; place++, amount /= 10) {
        if (place == 0 && currency->decimals)
            *--first = '.';
        else if (place > 0 && place % 3 == 0)
            *--first = ',';
        *--first = '0' + amount % 10;
    }
    struct money_text result;
    stpcpy(stpcpy(result.text, currency->symbol), first);
    return result;
}
