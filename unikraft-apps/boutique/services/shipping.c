/* Quotes for a parcel, and gives it a tracking reference. */
#include "../common/messages.h"
#include "../common/token.h"

enum { CENTS_PER_PARCEL = 495, CENTS_PER_ITEM = 75 };

sure_msg *sure_handle(sure_msg *request)
{
    struct shipping_request asked;
    if (!UNPACK(request, &asked))
        return refuse_malformed();
    money quantity = items_quantity(&asked.items);
    if (asked.operation == SHIPPING_QUOTE) {
        struct prices quote = {1, {quantity ? CENTS_PER_PARCEL + CENTS_PER_ITEM * quantity : 0}};
        return PACK(&quote);
    }
    if (!quantity || !asked.address.street[0])
        return refuse(400, "A parcel needs contents and an address.");
    struct reference tracking;
    return token_make(tracking.text, sizeof tracking.text) ? PACK(&tracking) : NULL;
}
