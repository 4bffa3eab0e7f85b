/*
 * Mu's control loop. Instances are added at once when callers find them all crowded, and ahead of
 * that where an `slo` and the predicted rate call for it. They go when most of a second's plans do
 * without them.
 */
#include "node/function.h"

#include "contract/orders.h"

#include <string.h>

#define PERIOD (100 * SURE_MS)
#define IDLE_PERIOD (2 * SURE_SECOND)
#define QUICK_PERIOD (2 * SURE_MS) /* while a caller holds a request back */
#define KEEP_FACTOR 50             /* a spare instance stays for this many times its start */
#define MIN_KEEP (500 * SURE_MS)
/* Each stop may mean another start, which no cgroup charges to the domain. */
#define STOP_COST (5 * SURE_MS)
#define STOP_BURST (2000 * STOP_COST)

static void look_at(struct function *function, uint64_t time)
{
    ev_timer *timer = &function->scaler.timer;
    ev_timer_stop(EV_DEFAULT, timer);
    ev_timer_set(timer, seconds_until(time, node_clock()), 0);
    if (time != SURE_NEVER && function->is_open)
        ev_timer_start(EV_DEFAULT, timer);
}

void scaler_look_soon(struct function *function)
{
    look_at(function, 0);
}

static void sample(struct function *function, const struct census *census, uint64_t now)
{
    struct scaler *scaler = &function->scaler;
    scaler->arrivals += census->arrivals;
    if (census->is_active)
        scaler->active_at = now;
    if (now < scaler->sampled_at + PERIOD)
        return;
    scaler->rate = forecast_next(&scaler->forecast,
                                 (double)scaler->arrivals / seconds_until(now, scaler->sampled_at));
    scaler->arrivals = 0;
    scaler->sampled_at = now;
    memmove(scaler->plans + 1, scaler->plans, sizeof scaler->plans - sizeof *scaler->plans);
    scaler->plans[0] = capacity_needed(&scaler->capacity, function->program.spec, scaler->rate,
                                       census->queue, census->running);
    meter_forget(function);
}

/* The one with the least to do, and of those the newest. */
static struct instance *least_busy(struct function *function)
{
    struct instance *best = NULL, *instance;
    TAILQ_FOREACH (instance, &function->instances, sibling)
        if (instance->state == INSTANCE_RUNNING &&
            (!best || instance->meter.queue <= best->meter.queue))
            best = instance;
    return best;
}

static bool has_room(const struct function *function)
{
    const struct domain *domain = function->domain;
    return domain->used.instances < domain->cap.instances &&
           domain->used.memory + function->program.spec->memory <= domain->cap.memory;
}

static bool can_spare_one(struct function *function)
{
    uint64_t running = meter_read(function).running;
    return running > function->scaler.bounds.min &&
           (running > 1 || !least_busy(function)->meter.queue);
}

/* A function with no instance takes the place of a spare or idle one. */
static void make_room(struct domain *domain)
{
    struct function *donor = NULL;
    struct member *member;
    LIST_FOREACH (member, &domain->members, entry) {
        struct instance *instance = instance_of(member);
        if (!instance || instance->is_seed)
            continue;
        if (instance->state == INSTANCE_STOPPING ||
            (instance->state == INSTANCE_DRAINING && !instance->meter.queue))
            return;
        struct function *function = instance->function;
        if (instance == TAILQ_FIRST(&function->instances) &&
            (!donor || function->scaler.active_at < donor->scaler.active_at) &&
            can_spare_one(function))
            donor = function;
    }
    if (donor)
        instance_drain(least_busy(donor));
}

/* Returns what to tell a caller that is left without an instance, or 0 if it should wait. */
static int grow(struct function *function, struct census *census, uint64_t wanted,
                const struct member *caller)
{
    uint64_t max = function->scaler.bounds.max;
    if (!max)
        return -EBUSY;
    if (function->trial) {
        if (function->asker_count)
            trial_hurry(function);
        return 0;
    }
    /* A stream can keep one draining for ever. */
    wanted = sure_min(wanted, sure_min(max, 2 * max - sure_min(census->draining, 2 * max)));
    for (; census->starting + census->running < wanted; census->starting++) {
        if (node_clock() < function->retry_at)
            return -ECONNRESET;
        if (!has_room(function)) {
            if (!census->starting && !census->running)
                make_room(function->domain);
            return 0;
        }
        int error = instance_start(function, caller, false);
        if (error) {
            function_complain(function, error);
            return -EBUSY;
        }
    }
    return 0;
}

static uint64_t median_plan(const struct scaler *scaler)
{
    uint64_t median = 0;
    for (size_t i = 0; i < SCALER_PLANS; i++) {
        size_t as_high = 0;
        for (size_t other = 0; other < SCALER_PLANS; other++)
            as_high += scaler->plans[other] >= scaler->plans[i];
        if (2 * as_high >= SCALER_PLANS)
            median = sure_max(median, scaler->plans[i]);
    }
    return median;
}

static uint64_t worth_keeping(const struct scaler *scaler, const struct census *census,
                              uint64_t now)
{
    if (now >= scaler->active_at + scaler->bounds.idle)
        return scaler->bounds.min;
    uint64_t keep = sure_max(scaler->bounds.min, 1);
    if (now < scaler->ready_at + sure_max(MIN_KEEP, KEEP_FACTOR * scaler->start_time))
        keep = sure_max(keep, census->running);
    keep = sure_max(keep, sure_max(scaler->plans[0], median_plan(scaler)));
    return sure_min(keep, scaler->bounds.max);
}

static void shrink(struct function *function, struct census *census, uint64_t now)
{
    struct rate *stopping = &function->domain->stopping;
    uint64_t keep = worth_keeping(&function->scaler, census, now);
    for (; census->running > keep && !rate_is_exceeded(stopping, STOP_BURST); census->running--) {
        rate_charge(stopping, STOP_COST);
        instance_drain(least_busy(function));
    }
}

/* Until a request has ended, a full instance may still be a very quick one. */
static bool is_too_early_to_tell(const struct scaler *scaler, uint64_t now)
{
    return scaler->work.done <= 0 && (double)(now - scaler->ready_at) < scaler->capacity.patience;
}

static uint64_t worth_having(struct function *function, const struct census *census, uint64_t now)
{
    struct scaler *scaler = &function->scaler;
    uint64_t wanted = scaler->bounds.min, running = census->running;
    if (scaler->bounds.slo && running && census->is_active)
        wanted = sure_max(wanted, scaler->plans[0]);
    if (!function->asker_count || census->starting || !census->is_crowded)
        return wanted;
    if (!running)
        return sure_max(wanted, 1);
    if (running >= scaler->bounds.max || is_too_early_to_tell(scaler, now))
        return wanted;
    uint64_t more = scaler->capacity.is_bound_by_cpu ? meter_take_idle_core() : 1 + running / 4;
    scaler->plans[0] = sure_max(scaler->plans[0], running + more);
    return sure_max(wanted, running + more);
}

/* Until when a caller with crowded links should make do with them; or 0 to keep it waiting. */
static uint64_t make_do_until(const struct function *function, const struct census *census,
                              uint64_t now)
{
    const struct scaler *scaler = &function->scaler;
    if (!census->is_crowded)
        return now + QUICK_PERIOD / 2;
    if (census->running >= scaler->bounds.max)
        return now + PERIOD;
    /* One that starts slowly must not keep requests from those that could serve them meanwhile. */
    const struct instance *newest = TAILQ_LAST(&function->instances, instance_list);
    if (census->starting)
        return now < newest->since + PERIOD ? 0 : now + PERIOD / 4;
    return is_too_early_to_tell(scaler, now) ? 0 : now + PERIOD / 4;
}

static uint64_t next_look(const struct function *function, const struct census *census,
                          uint64_t now)
{
    const struct scaler *scaler = &function->scaler;
    uint64_t count = census->starting + census->running, min = scaler->bounds.min;
    if (function->asker_count)
        return now + (function->trial ? PERIOD : QUICK_PERIOD);
    if (!count && !min)
        return SURE_NEVER;
    bool is_settled =
        count >= min && count <= sure_max(min, 1) && now > scaler->active_at + SURE_SECOND;
    uint64_t period = sure_min(is_settled ? IDLE_PERIOD : PERIOD,
                               count > min ? scaler->bounds.idle / 2 : SURE_NEVER);
    /* Whole periods, so that all the node's functions share one wake-up. */
    return sure_round_up(now + period / 2, period);
}

static void look(struct function *function, const struct member *caller)
{
    uint64_t now = node_clock();
    struct census census = meter_read(function);
    sample(function, &census, now);
    int error = grow(function, &census, worth_having(function, &census, now), caller);
    if (!function->asker_count || census.running > function->scaler.bounds.max)
        shrink(function, &census, now);

    uint64_t until = error == -ECONNRESET ? function->retry_at
                     : error              ? now + PERIOD
                                          : make_do_until(function, &census, now);
    linking_answer(function, error, until);
    look_at(function, next_look(function, &census, now));
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
    (void)loop, (void)events;
    look(timer->data, NULL);
}

void scaler_hear_of_need(struct function *function, const struct member *caller)
{
    /* A cold start does not wait for the event loop. */
    if (TAILQ_EMPTY(&function->instances))
        look(function, caller);
    else
        scaler_look_soon(function);
}

void scaler_note_ready(struct instance *instance)
{
    struct scaler *scaler = &instance->function->scaler;
    uint64_t now = node_clock();
    scaler->start_time = now - instance->since;
    scaler->ready_at = scaler->active_at = instance->since = now;
}

void scaler_set_bounds(struct function *function, struct app_scale bounds)
{
    function->scaler.bounds = bounds;
    if (function->program.spec->kind == SERVICE_INSTANCE)
        scaler_look_soon(function);
}

void scaler_open(struct function *function)
{
    struct scaler *scaler = &function->scaler;
    scaler->bounds = function->program.spec->scale;
    scaler->capacity = capacity_of(&scaler->work, function->program.spec);
    ev_init(&scaler->timer, on_timer);
    scaler->timer.data = function;
}

void scaler_close(struct function *function)
{
    ev_timer_stop(EV_DEFAULT, &function->scaler.timer);
}
