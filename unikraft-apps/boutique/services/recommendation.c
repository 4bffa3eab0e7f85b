/* Suggests products that the customer does not have, those of the same categories first. */
#include "../common/messages.h"
#include "products.h"

#include <string.h>

static bool related(const struct details *candidate, const struct items *items)
{
    for (uint32_t i = 0; i < items->count; i++) {
        const struct details *owned = product_find(items->at[i].id);
        if (owned && strcmp(owned->category, candidate->category) == 0)
            return true;
    }
    return false;
}

static void pick(struct recommended *picks, const struct items *items, bool want_related,
                 unsigned start)
{
    for (unsigned i = 0; i < PRODUCT_COUNT && picks->count < MAX_RECOMMENDED; i++) {
        const struct details *candidate = &all_products[(start + i) % PRODUCT_COUNT];
        if (items_find(items, candidate->product.id) == items->count &&
            related(candidate, items) == want_related)
            picks->at[picks->count++] = candidate->product;
    }
}

sure_msg *sure_handle(sure_msg *request)
{
    static unsigned turn;
    struct items items;
    if (!UNPACK(request, &items))
        return refuse_malformed();
    struct recommended picks = {0};
    turn = (turn + 1) % PRODUCT_COUNT;
    pick(&picks, &items, true, turn);
    pick(&picks, &items, false, turn);
    return PACK(&picks);
}
