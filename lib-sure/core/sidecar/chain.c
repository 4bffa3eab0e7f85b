/* The chain, from the filters.h that chain.sed makes. */
#include "core/sidecar/sidecar.h"

#define FILTER SIDECAR_DECLARE
#include "filters.h"
#undef FILTER

enum {
#define FILTER(name) PLACE_##name,
#include "filters.h"
#undef FILTER
    CHAIN_LENGTH
};

static const struct {
    const struct sidecar_filter *filter;
    const char *name;
} chain[] = {
#define FILTER(name) {&sidecar_##name, #name},
#include "filters.h"
#undef FILTER
};

_Static_assert(CHAIN_LENGTH <= 32, "`chosen` has a bit for each");

const struct sidecar_filter *sidecar_filter_at(uint32_t place, const char **name)
{
    if (place >= CHAIN_LENGTH)
        return NULL;
    *name = chain[place].name;
    return chain[place].filter;
}

bool sidecar_configure(struct sidecar *sidecar, uint32_t place, struct sidecar_setting setting)
{
    if (place >= CHAIN_LENGTH || !chain[place].filter->configure)
        return false;
    chain[place].filter->configure(setting);
    sidecar->chosen |= 1U << place;
    return true;
}

#define IS_CHOSEN(name) (sidecar->chosen >> PLACE_##name & 1)

SIDECAR_INLINE int sidecar_check(const struct sidecar *sidecar,
                                 const struct sidecar_passage *passage)
{
    int verdict = 0;
#define FILTER(name) \
    verdict = verdict ? verdict : sidecar_##name##_check(sidecar, passage, IS_CHOSEN(name));
#include "filters.h"
#undef FILTER
    return verdict;
}

SIDECAR_INLINE int sidecar_admit(struct sidecar *sidecar, const struct sidecar_passage *passage)
{
    int verdict = 0;
#define FILTER(name) \
    verdict = verdict ? verdict : sidecar_##name##_admit(sidecar, passage, IS_CHOSEN(name));
#include "filters.h"
#undef FILTER
    return verdict;
}

SIDECAR_INLINE void sidecar_observe(struct sidecar *sidecar, const struct sidecar_passage *passage,
                                    int verdict)
{
#define FILTER(name) sidecar_##name##_observe(sidecar, passage, verdict, IS_CHOSEN(name));
#include "filters.h"
#undef FILTER
}
