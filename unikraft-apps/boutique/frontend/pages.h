/* The routes' handlers. Each returns its reply, or NULL with the visit's problem filled in. */
#ifndef BOUTIQUE_PAGES_H
#define BOUTIQUE_PAGES_H

#include "visit.h"

enum { MAX_ADDED = 10 }; /* of one product at a time */

sure_msg *show_home(struct visit *visit);
sure_msg *show_product(struct visit *visit);
sure_msg *show_cart(struct visit *visit);
sure_msg *add_to_cart(struct visit *visit);
sure_msg *empty_cart(struct visit *visit);
sure_msg *place_order(struct visit *visit);
sure_msg *send_asset(struct visit *visit);

#endif
