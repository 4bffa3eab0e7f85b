/* Turns a cart into an order: prices it, takes it, charges for it, ships it and confirms it. */
#include "../common/bill.h"
#include "../common/token.h"

/*
 * The cart is taken before the card is charged, so of two checkouts at once only one pays.
 * It is put back only when the card was certainly not charged.
 */
static bool pay(struct problem *problem, const struct checkout_request *asked,
                const struct items *items, struct order *order)
{
    struct payment_request charge = {.card = asked->card, .amount = order->bill.total};
    SET_TEXT(charge.currency, asked->currency);
    struct items left;
    if (!CALL(problem, cart_rpc(CART_TAKE, asked->session, items, &left)))
        return false;
    if (CALL(problem, RPC("payment", &charge, &order->transaction)))
        return true;
    if (problem->in_doubt)
        return complain(problem, 503,
                        "We could not confirm your payment. Please check your card's statement "
                        "before you order again.");
    CALL(problem, cart_rpc(CART_ADD, asked->session, items, &left));
    return false;
}

/* The customer has paid by now, so the order stands even if these fail. */
static void fulfil(struct problem *problem, const struct items *items, struct order *order)
{
    struct shipping_request parcel = {SHIPPING_SHIP, *items, order->customer.address};
    struct reference confirmed;
    CALL(problem, OPTIONAL_RPC("shipping", &parcel, &order->tracking));
    CALL(problem, OPTIONAL_RPC("email", order, &confirmed));
}

static bool place(struct problem *problem, const struct checkout_request *asked,
                  struct order *order)
{
    struct items items;
    if (!CALL(problem, cart_rpc(CART_GET, asked->session, NULL, &items)))
        return false;
    if (!items.count)
        return complain(problem, 409, "Your cart is empty.");
    if (!bill_items(problem, &items, asked->currency, (struct rpc){0}, &order->bill) ||
        !pay(problem, asked, &items, order))
        return false;
    fulfil(problem, &items, order);
    return true;
}

sure_msg *sure_handle(sure_msg *request)
{
    struct checkout_request asked;
    if (!UNPACK(request, &asked))
        return refuse_malformed();
    struct order order = {.customer = asked.customer};
    if (!token_make(order.id.text, sizeof order.id.text))
        return NULL;
    struct problem problem;
    return place(&problem, &asked, &order) ? PACK(&order)
                                           : refuse(problem.status, problem.sentence);
}
