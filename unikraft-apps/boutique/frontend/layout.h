/* The parts that pages share. */
#ifndef BOUTIQUE_LAYOUT_H
#define BOUTIQUE_LAYOUT_H

#include "html.h"
#include "visit.h"

/* What the top of a page shows. */
struct masthead {
    struct currencies currencies;
    struct items cart;
};

struct rpc currencies_rpc(struct masthead *masthead);

void layout_begin(struct page *page, const struct visit *visit, const struct masthead *masthead,
                  const char *title);
sure_msg *layout_end(struct page *page);

/* `price` may be empty. */
void layout_card(struct page *page, const struct product *product, const char *price);
void layout_recommended(struct page *page, const struct recommended *recommended);
void layout_bill(struct page *page, const struct bill *bill, const struct currency *currency);

sure_msg *problem_page(const struct visit *visit);

#endif
