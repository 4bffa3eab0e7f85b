#include "tcp/dpdk/loans.h"

#include "tcp/dpdk/loop.h"

#include <stdlib.h>

struct hold {
    STAILQ_ENTRY(hold) entry;
    struct socket_loan *loan;
    uint32_t end;
};

static struct loans released = STAILQ_HEAD_INITIALIZER(released);

uint32_t *loans_hold(struct loans *loans, struct socket_loan *loan, uint32_t next)
{
    struct hold *hold = malloc(sizeof *hold);
    if (!hold)
        return NULL;
    *hold = (struct hold){.loan = loan, .end = next};
    loan->holds++;
    STAILQ_INSERT_TAIL(loans, hold, entry);
    return &hold->end;
}

void loans_release_before(struct loans *loans, uint32_t oldest)
{
    for (struct hold *hold; (hold = STAILQ_FIRST(loans)) && (int32_t)(oldest - hold->end) >= 0;) {
        STAILQ_REMOVE_HEAD(loans, entry);
        STAILQ_INSERT_TAIL(&released, hold, entry);
        loop_flush_soon();
    }
}

void loans_release_all(struct loans *loans)
{
    STAILQ_CONCAT(&released, loans);
    loop_flush_soon();
}

void loans_return(void)
{
    for (struct hold *hold; (hold = STAILQ_FIRST(&released));) {
        STAILQ_REMOVE_HEAD(&released, entry);
        socket_loan_drop(hold->loan);
        free(hold);
    }
}
