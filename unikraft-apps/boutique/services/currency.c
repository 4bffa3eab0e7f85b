/* Lists the currencies, and converts dollars at fixed rates. */
#include "../common/messages.h"
#include "../common/money.h"

enum { CENTS_IN_A_MILLION_DOLLARS = 100000000 };

static sure_msg *list(void)
{
    struct currencies codes = {.count = CURRENCY_COUNT};
    for (size_t i = 0; i < CURRENCY_COUNT; i++)
        SET_TEXT(codes.at[i], all_currencies[i].code);
    return PACK(&codes);
}

/* To the nearest unit, and a half goes up. */
static money convert(money cents, const struct currency *to)
{
    return (cents * to->per_million_dollars + CENTS_IN_A_MILLION_DOLLARS / 2) /
           CENTS_IN_A_MILLION_DOLLARS;
}

sure_msg *sure_handle(sure_msg *request)
{
    struct currency_request asked;
    if (!UNPACK(request, &asked))
        return refuse_malformed();
    if (asked.operation == CURRENCY_LIST)
        return list();

    const struct currency *to = currency_find(asked.to);
    if (!to)
        return refuse(400, "We do not take that currency.");
    struct prices converted = {.count = asked.usd.count};
    for (uint32_t i = 0; i < converted.count; i++)
        converted.at[i] = convert(asked.usd.at[i], to);
    return PACK(&converted);
}
