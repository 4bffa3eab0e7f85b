/* The shop's currencies, and how each is written. */
#ifndef BOUTIQUE_MONEY_H
#define BOUTIQUE_MONEY_H

#include "protocol.h"

struct currency {
    char code[CODE_SIZE];
    unsigned decimals;
    const char *symbol;
    uint64_t per_million_dollars; /* in its smallest unit */
};

enum { CURRENCY_COUNT = 6 };
/* The first is the default. */
extern const struct currency all_currencies[CURRENCY_COUNT];

/* NULL if the shop does not take it. */
const struct currency *currency_find(const char *code);

struct money_text {
    char text[40];
};

/* Such as "$1,234.50" or "¥1,235". */
struct money_text money_format(money amount, const struct currency *currency);

#endif
