/* Prices a cart. The cart page and the checkout share this, so they cannot disagree. */
#ifndef BOUTIQUE_BILL_H
#define BOUTIQUE_BILL_H

#include "rpc.h"

/* `meanwhile` goes out with the first round of calls, unless it has no function. */
bool bill_items(struct problem *problem, const struct items *items, const char *currency,
                struct rpc meanwhile, struct bill *bill);

#endif
