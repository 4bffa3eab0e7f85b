#include "node/scaling/capacity.h"

#include "abi/bounds.h"

#include <math.h>

#define PATIENCE_WITHOUT_SLO (10.0 * SURE_MS)
#define MIN_PATIENCE (1.0 * SURE_MS)
#define CERTAIN_AFTER 8 /* requests */
#define CPU_TARGET 0.7  /* of a core, for each instance */
#define BACKLOG_TIME (100.0 * SURE_MS)
#define MAX_QUEUE 1e6

struct capacity capacity_of(const struct work *work, const struct app_function *spec)
{
    double slots = (double)spec->concurrency;
    struct capacity capacity = {.patience = PATIENCE_WITHOUT_SLO, .crowded_at = spec->concurrency};
    if (work->done <= 0)
        return capacity;

    capacity.latency = fmax(work->open_time / work->done, 1);
    capacity.run_time = fmax(work->run_time / work->done, 1);
    double waiting = work->wait_time / work->done, slot_time = capacity.latency / slots;
    capacity.cost = fmax(slot_time, capacity.run_time);
    capacity.is_certain = work->done >= CERTAIN_AFTER;
    capacity.is_bound_by_cpu = waiting < capacity.latency / 4;
    if (spec->scale.slo)
        capacity.patience = fmax(((double)spec->scale.slo - capacity.latency) / 2, MIN_PATIENCE);

    /* Others can run while a request waits, so that time is not lost to a queue for the CPU. */
    double for_slots = slots + capacity.patience / slot_time;
    double for_cpu = 1 + (waiting + capacity.patience) / capacity.run_time;
    capacity.crowded_at = (uint32_t)fmin(fmin(for_slots, for_cpu), MAX_QUEUE);
    return capacity;
}

uint64_t capacity_needed(const struct capacity *capacity, const struct app_function *spec,
                         double rate, uint64_t queue, uint64_t instances)
{
    double slots = (double)spec->concurrency, in_flight = (double)queue, needed;
    double per_nanosecond = rate / SURE_SECOND;
    if (capacity->is_bound_by_cpu) {
        /* Only a free core makes another worth starting, which is not for this to say. */
        needed = fmax(per_nanosecond * capacity->run_time / CPU_TARGET,
                      capacity->run_time > capacity->patience ? in_flight : 0);
        needed = fmin(needed, (double)instances);
    } else {
        /* Little's law, with a margin of one standard deviation for random arrivals. */
        double busy = per_nanosecond * capacity->latency, held = (double)instances * slots;
        double backlog = fmax(in_flight - held, 0) * fmin(capacity->latency / BACKLOG_TIME, 1);
        needed = fmax(busy + sqrt(busy) + backlog, fmin(in_flight, held)) / slots;
    }
    return (uint64_t)ceil(fmin(needed, SURE_MAX_INSTANCES));
}
