/* One request from a customer, with what their cookies say. */
#ifndef BOUTIQUE_VISIT_H
#define BOUTIQUE_VISIT_H

#include "../common/money.h"
#include "../common/rpc.h"

struct visit {
    sure_msg *request;
    char session[SESSION_SIZE];
    bool new_session;
    const struct currency *currency;
    struct problem problem; /* why a handler returned NULL */
};

bool visit_begin(struct visit *visit, sure_msg *request);
/* Adds the session's cookie to the reply, if the customer does not have it yet. */
sure_msg *visit_end(const struct visit *visit, sure_msg *reply);

sure_msg *redirect(const char *path);
sure_msg *set_currency(struct visit *visit);
sure_msg *log_out(struct visit *visit);

#endif
