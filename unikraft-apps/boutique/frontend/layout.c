#include "layout.h"

#include <string.h>

struct rpc currencies_rpc(struct masthead *masthead)
{
    struct currency_request list = {.operation = CURRENCY_LIST};
    return OPTIONAL_RPC("currency", &list, &masthead->currencies);
}

static void currency_picker(struct page *page, const struct visit *visit,
                            const struct currencies *currencies)
{
    html(page,
         "<form class=currencies method=post action=/setCurrency aria-label=Currency>"
         "<input type=hidden name=back value=\"%s\">",
         sure_path(visit->request));
    for (uint32_t i = 0; i < currencies->count; i++) {
        const char *code = currencies->at[i];
        html(page, "<button name=currency_code value=\"%s\" aria-pressed=%s>%s</button>", code,
             strcmp(code, visit->currency->code) == 0 ? "true" : "false", code);
    }
    html(page, "</form>\n");
}

void layout_begin(struct page *page, const struct visit *visit, const struct masthead *masthead,
                  const char *title)
{
    html_begin(page);
    html(page,
         "<!doctype html>\n<html lang=en><head><meta charset=utf-8>"
         "<meta name=viewport content=\"width=device-width, initial-scale=1\">"
         "<title>%s · Online Boutique</title>"
         "<link rel=stylesheet href=/static/shop.css><link rel=icon href=/static/logo.svg></head>\n"
         "<body><header><a class=brand href=\"/\"><img src=/static/logo.svg alt=\"\">Online "
         "Boutique</a>\n",
         title);
    if (masthead->currencies.count)
        currency_picker(page, visit, &masthead->currencies);
    html(page, "<a class=cart href=/cart>Cart");
    if (masthead->cart.count)
        html(page, " <span id=cart-size>%u</span>", items_quantity(&masthead->cart));
    html(page, "</a></header>\n<main>\n");
}

sure_msg *layout_end(struct page *page)
{
    html(
        page,
        "</main>\n<footer><span>A demonstration shop on SURE. Nothing is charged or shipped.</span>"
        "<a href=/logout>Log out</a></footer></body></html>\n");
    return html_end(page);
}

void layout_card(struct page *page, const struct product *product, const char *price)
{
    html(page,
         "<a class=card href=\"/product/%s\"><img src=\"/static/%s.svg\" alt=\"\"><span>%s</span>",
         product->id, product->id, product->name);
    if (*price)
        html(page, "<span class=price>%s</span>", price);
    html(page, "</a>\n");
}

void layout_recommended(struct page *page, const struct recommended *recommended)
{
    if (!recommended->count)
        return;
    html(page, "<section id=recommended><h2>You may also like</h2><div class=\"grid small\">\n");
    for (uint32_t i = 0; i < recommended->count; i++)
        layout_card(page, &recommended->at[i], "");
    html(page, "</div></section>\n");
}

void layout_bill(struct page *page, const struct bill *bill, const struct currency *currency)
{
    html(page, "<table class=bill>\n");
    for (const struct line *line = bill->lines; line < bill->lines + bill->count; line++)
        html(page,
             "<tr><td><img src=\"/static/%s.svg\" alt=\"\"></td>"
             "<td><a href=\"/product/%s\">%s</a><small>%u × %s</small></td>"
             "<td class=price>%s</td></tr>\n",
             line->item.id, line->item.id, line->name, line->item.quantity,
             money_format(line->each, currency).text, money_format(line->total, currency).text);
    html(page,
         "<tr><td colspan=2>Shipping</td><td class=price>%s</td></tr>\n"
         "<tr class=total><td colspan=2>Total</td><td class=price id=total>%s</td></tr></table>\n",
         money_format(bill->shipping, currency).text, money_format(bill->total, currency).text);
}

sure_msg *problem_page(const struct visit *visit)
{
    const struct problem *problem = &visit->problem;
    const char *title = problem->status == 404  ? "Off the map"
                        : problem->status < 500 ? "That didn't work"
                                                : "Something broke on our side";
    struct page page;
    layout_begin(&page, visit, &(struct masthead){0}, title);
    html(&page,
         "<section class=notice><p class=eyebrow>Error %u</p><h1>%s</h1><p id=problem>%s</p>"
         "<a class=button href=\"/\">Back to the shop</a> <a class=\"button quiet\" "
         "href=/cart>View cart</a></section>\n",
         (unsigned)problem->status, title, problem->sentence);
    sure_msg *reply = layout_end(&page);
    return sure_set_status(reply, problem->status) ? NULL : reply;
}
