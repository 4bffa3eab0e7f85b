/* Writes an order's confirmation. It goes to the log, not to a mail server. */
#include "../common/messages.h"
#include "../common/money.h"

#include <stdio.h>

sure_msg *sure_handle(sure_msg *request)
{
    struct order order;
    if (!UNPACK(request, &order))
        return refuse_malformed();
    const struct currency *currency = currency_find(order.bill.currency);
    if (!currency)
        return refuse_malformed();
    printf("to %s: your order %s for %s is on its way to %s\n", order.customer.email, order.id.text,
           money_format(order.bill.total, currency).text, order.customer.address.city);
    return PACK(&order.id);
}
