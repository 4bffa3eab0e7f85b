/* The calls that are open on a trunk, and what they hold. */
#include "peer/trunk.h"

/* Twice a bridge's, so that one node's calls alone are never refused. */
#define MAX_HEAP (128 * SURE_MIB)

struct holdings *lane_holdings(const struct lane *lane)
{
    static struct holdings for_agents;
    return lane->domain ? &lane->domain->linked : &for_agents;
}

bool lane_is_within(const struct lane *lane, enum share share)
{
    return 2 * lane_holdings(lane)->bytes < share * MAX_HEAP;
}

void errand_charge(struct errand *errand, struct holdings holdings)
{
    struct holdings *total = lane_holdings(errand->lane);
    if (holdings.steps < errand->charged.steps)
        receiving_reconsider();
    total->bytes += holdings.bytes - errand->charged.bytes;
    total->steps += holdings.steps - errand->charged.steps;
    errand->charged = holdings;
}

void errand_add(struct errand *errand, struct trunk *trunk, struct lane *lane, uint64_t id)
{
    *errand = (struct errand){.trunk = trunk, .lane = lane, .id = id};
    LIST_INSERT_HEAD(&trunk->buckets[id % TRUNK_BUCKETS], errand, bucket);
    TAILQ_INSERT_TAIL(&trunk->errands, errand, entry);
}

struct errand *errand_find(const struct trunk *trunk, uint64_t id)
{
    struct errand *errand;
    LIST_FOREACH (errand, &trunk->buckets[id % TRUNK_BUCKETS], bucket)
        if (errand->id == id)
            break;
    return errand;
}

void errand_drop_body(struct errand *errand)
{
    if (errand->cargo)
        sending_stop(errand, NULL);
    else if (errand->state != BODY_NONE)
        receiving_stop(errand);
}

void errand_remove(struct errand *errand)
{
    errand_drop_body(errand);
    errand_charge(errand, (struct holdings){0, 0});
    LIST_REMOVE(errand, bucket);
    TAILQ_REMOVE(&errand->trunk->errands, errand, entry);
}
