#include "bill.h"

bool bill_items(struct problem *problem, const struct items *items, const char *currency,
                struct rpc meanwhile, struct bill *bill)
{
    struct catalog_request find = {.operation = CATALOG_FIND, .items = *items};
    struct shipping_request quote = {.operation = SHIPPING_QUOTE, .items = *items};
    struct products products = {0};
    struct prices shipping_usd = {0}, shipping = {0}, each = {0};
    if (!CALL(problem, RPC("catalog", &find, &products), RPC("shipping", &quote, &shipping_usd),
              meanwhile))
        return false;
    struct prices usd = prices_of(&products);
    if (!CALL(problem, convert_rpc(&usd, currency, &each),
              convert_rpc(&shipping_usd, currency, &shipping)))
        return false;
    if (products.count != items->count || each.count != items->count || shipping.count != 1)
        return complain(problem, 502, "We could not price your cart.");

    /* Only unit prices are rounded, so the figures on the page add up. */
    *bill =
        (struct bill){.count = items->count, .shipping = shipping.at[0], .total = shipping.at[0]};
    SET_TEXT(bill->currency, currency);
    for (uint32_t i = 0; i < items->count; i++) {
        struct line *line = &bill->lines[i];
        line->item = items->at[i];
        SET_TEXT(line->name, products.at[i].name);
        line->each = each.at[i];
        line->total = line->each * line->item.quantity;
        bill->total += line->total;
    }
    return true;
}
