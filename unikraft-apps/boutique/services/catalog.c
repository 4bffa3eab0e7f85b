/* Lists, finds and describes products. */
#include "../common/messages.h"
#include "products.h"

sure_msg *sure_handle(sure_msg *request)
{
    struct catalog_request asked;
    if (!UNPACK(request, &asked))
        return refuse_malformed();

    bool all = asked.operation == CATALOG_LIST;
    struct products found = {.count = all ? PRODUCT_COUNT : asked.items.count};
    for (uint32_t i = 0; i < found.count; i++) {
        const struct details *details = all ? &all_products[i] : product_find(asked.items.at[i].id);
        if (!details)
            return refuse(404, "We have no product with that id.");
        if (asked.operation == CATALOG_DESCRIBE)
            return PACK(details);
        found.at[i] = details->product;
    }
    return PACK(&found);
}
