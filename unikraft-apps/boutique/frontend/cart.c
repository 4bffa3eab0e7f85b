/* The cart's page, and the forms that change it. */
#include "../common/bill.h"
#include "form.h"
#include "layout.h"
#include "pages.h"

/* Filled in with a test card, so that nobody is tempted to type a real one. */
static void write_checkout_form(struct page *page)
{
    html(page,
         "<form class=panel method=post action=/cart/checkout><h2>Delivery</h2>\n"
         "<label>Email<input type=email name=email value=customer@example.com required></label>\n"
         "<label>Street address<input name=street_address value=\"1 Example Lane\" "
         "required></label>\n"
         "<label class=half>City<input name=city value=Exampleton required></label>\n"
         "<label class=half>Postal code<input name=zip_code value=12345 required></label>\n"
         "<label class=half>State<input name=state value=OR required></label>\n"
         "<label class=half>Country<input name=country value=\"United States\" required></label>\n"
         "<h2>Payment</h2>\n"
         "<label>Card number<input name=credit_card_number value=4111-1111-1111-1111 "
         "required></label>\n"
         "<label class=third>Month<input type=number name=credit_card_expiration_month value=12 "
         "min=1 max=12 required></label>\n"
         "<label class=third>Year<input type=number name=credit_card_expiration_year value=2099 "
         "required></label>\n"
         "<label class=third>Security code<input name=credit_card_cvv value=123 "
         "pattern=\"[0-9]{3,4}\" required></label>\n"
         "<button class=button id=order>Place order</button></form>\n");
}

sure_msg *show_cart(struct visit *visit)
{
    struct masthead masthead;
    struct recommended recommended;
    struct bill bill;
    if (!CALL(&visit->problem, currencies_rpc(&masthead),
              cart_rpc(CART_GET, visit->session, NULL, &masthead.cart)) ||
        !bill_items(&visit->problem, &masthead.cart, visit->currency->code,
                    OPTIONAL_RPC("recommendation", &masthead.cart, &recommended), &bill))
        return NULL;

    struct page page;
    layout_begin(&page, visit, &masthead, "Your cart");
    if (bill.count) {
        html(&page, "<section class=columns><div><h1>Your cart</h1>\n");
        layout_bill(&page, &bill, visit->currency);
        html(&page, "<form method=post action=/cart/empty>"
                    "<button class=\"button quiet\" id=empty>Empty cart</button></form></div>\n");
        write_checkout_form(&page);
        html(&page, "</section>\n");
    } else {
        html(&page, "<section class=notice><h1>Your cart is empty</h1><p>Travelling light?</p>"
                    "<a class=button href=\"/\">Browse the shop</a></section>\n");
    }
    layout_recommended(&page, &recommended);
    return layout_end(&page);
}

sure_msg *add_to_cart(struct visit *visit)
{
    struct catalog_request find = {.operation = CATALOG_FIND, .items.count = 1};
    struct item *item = &find.items.at[0];
    struct products products;
    struct items cart;
    if (!FORM_TEXT(visit, "product_id", "product id", item->id) ||
        !form_number(visit, "quantity", "quantity", 1, MAX_ADDED, &item->quantity) ||
        !CALL(&visit->problem, RPC("catalog", &find, &products)) ||
        !CALL(&visit->problem, cart_rpc(CART_ADD, visit->session, &find.items, &cart)))
        return NULL;
    return redirect("/cart");
}

sure_msg *empty_cart(struct visit *visit)
{
    struct items cart;
    if (!CALL(&visit->problem, cart_rpc(CART_EMPTY, visit->session, NULL, &cart)))
        return NULL;
    return redirect("/");
}
