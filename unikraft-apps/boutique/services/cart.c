/* Keeps each session's items in the store. Every change is a compare-and-swap, so none is lost. */
#include "../common/messages.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define KEY_PREFIX "cart/"

static unsigned ttl_seconds;

int sure_init(void)
{
    const char *setting = getenv("CART_TTL_SECONDS");
    ttl_seconds = setting ? strtoul(setting, NULL, 10) : 2 * 24 * 60 * 60;
    if (!ttl_seconds)
        fputs("CART_TTL_SECONDS must be a number above 0\n", stderr);
    return !ttl_seconds;
}

static bool add(struct items *cart, const struct items *more)
{
    for (const struct item *item = more->at; item < more->at + more->count; item++) {
        uint32_t index = items_find(cart, item->id);
        if (index == MAX_PRODUCTS)
            return false;
        if (index == cart->count)
            cart->at[cart->count++] = *item;
        else if ((cart->at[index].quantity += item->quantity) > MAX_QUANTITY)
            return false;
    }
    return true;
}

static sure_msg *only(const struct items *cart, const struct items *wanted)
{
    struct items found = {0};
    for (uint32_t i = 0; i < cart->count; i++)
        if (items_find(wanted, cart->at[i].id) < wanted->count)
            found.at[found.count++] = cart->at[i];
    return PACK(&found);
}

/* Sets *reply and returns 0, or returns the store's error: -EAGAIN if another change came first. */
static int apply(const struct cart_request *asked, const char *key, sure_msg *stored,
                 sure_msg **reply)
{
    static const struct items nothing;
    struct items cart;
    if (!stored || !UNPACK(stored, &cart))
        cart = nothing;

    int error = 0;
    if (asked->operation == CART_GET) {
        *reply = PACK(&cart);
    } else if (asked->operation == CART_FIND) {
        *reply = only(&cart, &asked->items);
    } else if (asked->operation == CART_TAKE && memcmp(&cart, &asked->items, sizeof cart) != 0) {
        *reply = refuse(409, "Your cart changed during checkout, or has just been ordered.");
    } else if (asked->operation != CART_ADD) {
        error = stored ? sure_store_swap(key, stored, NULL, 0) : 0;
        *reply = error ? NULL : PACK(&nothing);
    } else if (!add(&cart, &asked->items)) {
        *reply = refuse(409, "Your cart cannot hold that many.");
    } else {
        /* Without a value, the swap would delete the cart. */
        sure_msg *value = PACK(&cart);
        error = value ? sure_store_swap(key, stored, value, ttl_seconds) : -ENOMEM;
        *reply = error ? NULL : PACK(&cart);
    }
    return error;
}

sure_msg *sure_handle(sure_msg *request)
{
    struct cart_request asked;
    if (!UNPACK(request, &asked))
        return refuse_malformed();
    char key[sizeof KEY_PREFIX + SESSION_SIZE];
    stpcpy(stpcpy(key, KEY_PREFIX), asked.session);

    sure_msg *reply = NULL;
    int error;
    do {
        sure_msg *stored = NULL;
        error = sure_store_get(key, &stored);
        if (error && error != -ENOENT)
            break;
        error = apply(&asked, key, stored, &reply);
        sure_free(stored);
    } while (error == -EAGAIN);
    return error ? refuse(503, "We cannot reach your cart right now.") : reply;
}
