/* Puts the protocol's structs into messages, and checks them on the way out. */
#ifndef BOUTIQUE_MESSAGES_H
#define BOUTIQUE_MESSAGES_H

#include "protocol.h"

#include <stdbool.h>
#include <sure.h>

struct shape {
    size_t size;
    bool (*valid)(const void *body);
};

/* clang-format off */
#define EACH_MESSAGE(X)                                                                       \
    X(items) X(products) X(details) X(catalog_request) X(prices) X(currencies)                \
    X(currency_request) X(cart_request) X(shipping_request) X(reference) X(payment_request)   \
    X(checkout_request) X(order) X(recommended) X(ad_request) X(ad)
#define DECLARE_SHAPE(type) extern const struct shape type##_shape;
#define SELECT_SHAPE(type) , struct type: &type##_shape
#define SHAPE_OF(body) _Generic(*(body) EACH_MESSAGE(SELECT_SHAPE))
/* clang-format on */

EACH_MESSAGE(DECLARE_SHAPE)

#define PACK(body) pack(body, SHAPE_OF(body))
#define UNPACK(message, body) unpack(message, body, SHAPE_OF(body))

sure_msg *pack(const void *body, const struct shape *shape);
/* True if the message has the right size, its strings end and its numbers are in range. */
bool unpack(sure_msg *message, void *body, const struct shape *shape);

sure_msg *refuse(int status, const char *sentence);
sure_msg *refuse_malformed(void);

/* Copies a string into an array. False, with the array unchanged, if it does not fit. */
#define SET_TEXT(array, text) set_text(array, sizeof(array), text)
bool set_text(char *array, size_t size, const char *text);

/* The index of a product among the items, or their count if it is not there. */
uint32_t items_find(const struct items *items, const char *id);
uint32_t items_quantity(const struct items *items);

#endif
