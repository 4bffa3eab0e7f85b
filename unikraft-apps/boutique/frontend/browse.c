/* The home page and the product pages. */
#include "layout.h"
#include "pages.h"

#include <string.h>

static void write_ad(struct page *page, const struct ad *ad)
{
    if (ad->id[0])
        html(
            page,
            "<aside class=ad><span class=eyebrow>Ad</span><a href=\"/product/%s\">%s</a></aside>\n",
            ad->id, ad->text);
}

sure_msg *show_home(struct visit *visit)
{
    struct catalog_request list = {.operation = CATALOG_LIST};
    struct ad_request any = {0};
    struct masthead masthead;
    struct products products;
    struct ad ad;
    if (!CALL(&visit->problem, currencies_rpc(&masthead), RPC("catalog", &list, &products),
              cart_rpc(CART_GET, visit->session, NULL, &masthead.cart),
              OPTIONAL_RPC("ad", &any, &ad)))
        return NULL;
    struct prices usd = prices_of(&products), prices;
    if (!CALL(&visit->problem, convert_rpc(&usd, visit->currency->code, &prices)))
        return NULL;

    struct page page;
    layout_begin(&page, visit, &masthead, "Goods for the outdoors");
    html(&page, "<section class=hero><h1>Take the long way home</h1>"
                "<p>A few well-made things for the trail, the camp and the fire.</p></section>\n"
                "<h2>All products</h2><div class=grid>\n");
    for (uint32_t i = 0; i < products.count; i++)
        layout_card(&page, &products.at[i], money_format(prices.at[i], visit->currency).text);
    html(&page, "</div>\n");
    write_ad(&page, &ad);
    return layout_end(&page);
}

static void write_product(struct page *page, const struct details *details, const char *price,
                          uint32_t in_cart)
{
    const struct product *product = &details->product;
    html(page,
         "<section class=\"columns product\"><img src=\"/static/%s.svg\" alt=\"%s\">\n"
         "<div><p class=eyebrow>%s</p><h1>%s</h1><p class=price id=price>%s</p><p>%s</p>\n"
         "<form method=post action=/cart><input type=hidden name=product_id value=\"%s\">"
         "<label>Quantity<input type=number name=quantity value=1 min=1 max=%u required></label>"
         "<button class=button id=add>Add to cart</button></form>\n",
         product->id, product->name, details->category, product->name, price, details->description,
         product->id, (unsigned)MAX_ADDED);
    if (in_cart)
        html(page, "<p><a href=/cart>You have %u in your cart.</a></p>", in_cart);
    html(page, "</div></section>\n");
}

sure_msg *show_product(struct visit *visit)
{
    struct catalog_request describe = {.operation = CATALOG_DESCRIBE, .items.count = 1};
    /* An id that is too long stays empty, which the catalog does not know either. */
    SET_TEXT(describe.items.at[0].id, sure_path(visit->request) + strlen("/product/"));
    struct masthead masthead;
    struct details details;
    struct recommended recommended;
    struct items in_cart;
    if (!CALL(&visit->problem, RPC("catalog", &describe, &details), currencies_rpc(&masthead),
              cart_rpc(CART_GET, visit->session, NULL, &masthead.cart),
              OPTIONAL_RPC("recommendation", &describe.items, &recommended),
              cart_rpc(CART_FIND, visit->session, &describe.items, &in_cart)))
        return NULL;

    struct prices usd = {1, {details.product.usd}}, price;
    struct ad_request context = {0};
    struct ad ad;
    SET_TEXT(context.category, details.category);
    if (!CALL(&visit->problem, convert_rpc(&usd, visit->currency->code, &price),
              OPTIONAL_RPC("ad", &context, &ad)))
        return NULL;

    struct page page;
    layout_begin(&page, visit, &masthead, details.product.name);
    write_product(&page, &details, money_format(price.at[0], visit->currency).text,
                  items_quantity(&in_cart));
    layout_recommended(&page, &recommended);
    write_ad(&page, &ad);
    return layout_end(&page);
}
