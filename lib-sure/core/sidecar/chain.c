#include "core/sidecar/sidecar.h"

static const struct sidecar_filter *const chain[] = {
    &sidecar_access,
#ifdef CONFIG_SURE_SIDECAR_COUNTERS
    &sidecar_counters,
#endif
};

#define CHAIN_LENGTH (sizeof chain / sizeof chain[0])

/* Unrolled, the loops become direct calls that the linker inlines. */

int sidecar_check(const struct sidecar *sidecar, const struct sidecar_passage *passage)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < CHAIN_LENGTH; i++) {
        int verdict = chain[i]->check ? chain[i]->check(sidecar, passage) : 0;
        if (verdict)
            return verdict;
    }
    return 0;
}

void sidecar_observe(struct sidecar *sidecar, const struct sidecar_passage *passage, int verdict)
{
#pragma GCC unroll 16
    for (size_t i = 0; i < CHAIN_LENGTH; i++)
        if (chain[i]->observe)
            chain[i]->observe(sidecar, passage, verdict);
}
