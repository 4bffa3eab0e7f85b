/* What the shop sells. */
#ifndef BOUTIQUE_PRODUCTS_H
#define BOUTIQUE_PRODUCTS_H

#include "../common/protocol.h"

enum { PRODUCT_COUNT = 9 };
extern const struct details all_products[PRODUCT_COUNT];

/* NULL if there is none. */
const struct details *product_find(const char *id);

#endif
