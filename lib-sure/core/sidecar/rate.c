/* Holds calls to their callee's `rate`, through a word that all its callers share. */
#include "core/gcra.h"
#include "core/sidecar/sidecar.h"

/* NULL unless the passage is at that point and has a limit. */
static const struct sure_policy *limited(const struct sidecar *sidecar,
                                         const struct sidecar_passage *passage,
                                         enum sidecar_point point)
{
    if (passage->point != point || passage->is_follow_up)
        return NULL;
    const struct sure_policy *callee = &sidecar->policy->targets[passage->target];
    return callee->rate.cost ? callee : NULL;
}

static _Atomic uint64_t *word_of(const struct sidecar *sidecar, const struct sure_policy *callee)
{
    return sure_rate_word(sure_pool_rate_words(sidecar->pool), callee->rate_word);
}

/* So a call that is over the limit neither waits nor starts an instance. */
static int check(const struct sidecar *sidecar, const struct sidecar_passage *passage)
{
    const struct sure_policy *callee = limited(sidecar, passage, SIDECAR_CALL_OUT);
    return callee && gcra_wait(word_of(sidecar, callee), callee->rate, passage->now) ? -EAGAIN : 0;
}

static int admit(struct sidecar *sidecar, const struct sidecar_passage *passage)
{
    const struct sure_policy *callee = limited(sidecar, passage, SIDECAR_CALL_OUT);
    return callee && gcra_take(word_of(sidecar, callee), callee->rate, passage->now) ? -EAGAIN : 0;
}

static void observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict)
{
    const struct sure_policy *callee =
        verdict == -ERESTART ? limited(sidecar, passage, SIDECAR_OUTCOME_IN) : NULL;
    if (callee)
        gcra_refund(word_of(sidecar, callee), callee->rate);
}

SIDECAR_FILTER(rate, .check = check, .admit = admit, .observe = observe);
