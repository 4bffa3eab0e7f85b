#include "messages.h"

#include <string.h>

#define ENDS(array) (memchr(array, 0, sizeof(array)) != NULL)

/* Defines TYPE_shape. The block that follows decides whether `it` is valid. */
#define SHAPE(type)                                                             \
    static bool type##_valid(const struct type *it);                            \
    static bool type##_body_valid(const void *body)                             \
    {                                                                           \
        return type##_valid(body);                                              \
    }                                                                           \
    const struct shape type##_shape = {sizeof(struct type), type##_body_valid}; \
    static bool type##_valid(const struct type *it)

static bool item_valid(const struct item *item)
{
    return ENDS(item->id) && item->quantity <= MAX_QUANTITY;
}

static bool each_product_valid(const struct product *products, uint32_t count)
{
    for (const struct product *product = products; product < products + count; product++)
        if (!ENDS(product->id) || !ENDS(product->name) || product->usd > MAX_PRICE)
            return false;
    return true;
}

static bool address_valid(const struct address *it)
{
    return ENDS(it->street) && ENDS(it->zip) && ENDS(it->city) && ENDS(it->state) &&
           ENDS(it->country);
}

static bool customer_valid(const struct customer *it)
{
    return ENDS(it->email) && address_valid(&it->address);
}

static bool card_valid(const struct card *it)
{
    return ENDS(it->number) && ENDS(it->cvv) && it->month >= 1 && it->month <= 12 &&
           it->year <= 9999;
}

static bool bill_valid(const struct bill *it)
{
    bool valid = ENDS(it->currency) && it->count <= COUNT(it->lines);
    for (uint32_t i = 0; valid && i < it->count; i++)
        valid = item_valid(&it->lines[i].item) && ENDS(it->lines[i].name);
    return valid;
}

SHAPE(items)
{
    bool valid = it->count <= COUNT(it->at);
    for (uint32_t i = 0; valid && i < it->count; i++)
        valid = item_valid(&it->at[i]);
    return valid;
}

SHAPE(products)
{
    return it->count <= COUNT(it->at) && each_product_valid(it->at, it->count);
}

SHAPE(recommended)
{
    return it->count <= COUNT(it->at) && each_product_valid(it->at, it->count);
}

SHAPE(details)
{
    return each_product_valid(&it->product, 1) && ENDS(it->category) && ENDS(it->description);
}

SHAPE(catalog_request)
{
    return it->operation <= CATALOG_DESCRIBE && items_valid(&it->items) &&
           (it->operation != CATALOG_DESCRIBE || it->items.count == 1);
}

SHAPE(prices)
{
    bool valid = it->count <= COUNT(it->at);
    for (uint32_t i = 0; valid && i < it->count; i++)
        valid = it->at[i] <= MAX_PRICE;
    return valid;
}

SHAPE(currencies)
{
    bool valid = it->count <= COUNT(it->at);
    for (uint32_t i = 0; valid && i < it->count; i++)
        valid = ENDS(it->at[i]);
    return valid;
}

SHAPE(currency_request)
{
    return it->operation <= CURRENCY_CONVERT && ENDS(it->to) && prices_valid(&it->usd);
}

SHAPE(cart_request)
{
    return it->operation <= CART_TAKE && ENDS(it->session) && items_valid(&it->items);
}

SHAPE(shipping_request)
{
    return it->operation <= SHIPPING_SHIP && items_valid(&it->items) && address_valid(&it->address);
}

SHAPE(reference)
{
    return ENDS(it->text);
}

SHAPE(payment_request)
{
    return card_valid(&it->card) && ENDS(it->currency);
}

SHAPE(checkout_request)
{
    return ENDS(it->session) && ENDS(it->currency) && customer_valid(&it->customer) &&
           card_valid(&it->card);
}

SHAPE(order)
{
    return reference_valid(&it->id) && reference_valid(&it->transaction) &&
           reference_valid(&it->tracking) && customer_valid(&it->customer) && bill_valid(&it->bill);
}

SHAPE(ad_request)
{
    return ENDS(it->category);
}

SHAPE(ad)
{
    return ENDS(it->id) && ENDS(it->text);
}

sure_msg *pack(const void *body, const struct shape *shape)
{
    sure_msg *message = sure_alloc(shape->size);
    if (message)
        memcpy(sure_data(message), body, shape->size);
    return message;
}

bool unpack(sure_msg *message, void *body, const struct shape *shape)
{
    if (sure_size(message) != shape->size)
        return false;
    memcpy(body, sure_data(message), shape->size);
    return shape->valid(body);
}

sure_msg *refuse(int status, const char *sentence)
{
    sure_msg *reply = sure_printf("%s", sentence);
    sure_set_status(reply, status);
    return reply;
}

sure_msg *refuse_malformed(void)
{
    return refuse(400, "The request is malformed.");
}

bool set_text(char *array, size_t size, const char *text)
{
    size_t length = strnlen(text, size);
    if (length < size)
        memcpy(array, text, length + 1);
    return length < size;
}

uint32_t items_find(const struct items *items, const char *id)
{
    uint32_t index = 0;
    while (index < items->count && strcmp(items->at[index].id, id) != 0)
        index++;
    return index;
}

uint32_t items_quantity(const struct items *items)
{
    uint32_t quantity = 0;
    for (uint32_t i = 0; i < items->count; i++)
        quantity += items->at[i].quantity;
    return quantity;
}
