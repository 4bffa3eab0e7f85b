/* Reads the checkout form, places the order and shows the receipt. */
#include "form.h"
#include "layout.h"
#include "pages.h"

#include <string.h>

static bool read_customer(struct visit *visit, struct customer *customer)
{
    if (!FORM_TEXT(visit, "email", "email address", customer->email))
        return false;
    const char *at = strrchr(customer->email, '@');
    if (!at || at == customer->email || !at[1] || strchr(customer->email, ' '))
        return complain(&visit->problem, 400, "The email address must look like name@example.com.");
    struct address *address = &customer->address;
    return FORM_TEXT(visit, "street_address", "street address", address->street) &&
           FORM_TEXT(visit, "zip_code", "postal code", address->zip) &&
           FORM_TEXT(visit, "city", "city", address->city) &&
           FORM_TEXT(visit, "state", "state", address->state) &&
           FORM_TEXT(visit, "country", "country", address->country);
}

static bool read_card(struct visit *visit, struct card *card)
{
    return FORM_TEXT(visit, "credit_card_number", "card number", card->number) &&
           form_number(visit, "credit_card_expiration_month", "expiry month", 1, 12,
                       &card->month) &&
           form_number(visit, "credit_card_expiration_year", "expiry year", 2000, 9999,
                       &card->year) &&
           FORM_TEXT(visit, "credit_card_cvv", "security code", card->cvv);
}

static void write_receipt(struct page *page, const struct order *order,
                          const struct currency *currency)
{
    const struct address *address = &order->customer.address;
    html(page,
         "<section class=columns><div><p class=eyebrow>Thank you</p><h1>Your order is "
         "complete</h1>\n"
         "<dl><dt>Order</dt><dd id=order-id>%s</dd><dt>Payment</dt><dd id=payment-id>%s</dd>"
         "<dt>Tracking</dt><dd id=tracking-id>%s</dd>\n"
         "<dt>Email</dt><dd>%s</dd><dt>Address</dt><dd>%s<br>%s, %s %s<br>%s</dd></dl>\n"
         "<a class=button href=\"/\">Keep shopping</a></div><div class=panel>\n",
         order->id.text, order->transaction.text,
         order->tracking.text[0] ? order->tracking.text : "To follow", order->customer.email,
         address->street, address->city, address->state, address->zip, address->country);
    layout_bill(page, &order->bill, currency);
    html(page, "</div></section>\n");
}

sure_msg *place_order(struct visit *visit)
{
    struct checkout_request request = {0};
    struct order order = {0};
    SET_TEXT(request.session, visit->session);
    SET_TEXT(request.currency, visit->currency->code);
    if (!read_customer(visit, &request.customer) || !read_card(visit, &request.card) ||
        !CALL(&visit->problem, RPC("checkout", &request, &order)))
        return NULL;

    struct items bought = {.count = order.bill.count};
    for (uint32_t i = 0; i < bought.count; i++)
        bought.at[i] = order.bill.lines[i].item;
    struct masthead masthead = {0};
    struct recommended recommended;
    CALL(&visit->problem, OPTIONAL_RPC("recommendation", &bought, &recommended),
         currencies_rpc(&masthead));

    struct page page;
    layout_begin(&page, visit, &masthead, "Your order");
    write_receipt(&page, &order, visit->currency);
    layout_recommended(&page, &recommended);
    return layout_end(&page);
}
