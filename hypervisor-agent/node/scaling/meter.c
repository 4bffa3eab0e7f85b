/* Reads the load on instances, and on the machine. */
#include "node/function.h"

#include "contract/orders.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MEMORY 0.8    /* the weight that requests keep from one sample to the next */
#define REMEMBERED 16 /* so many are never forgotten */
#define MAX_QUEUE 65536
#define CPU_SAMPLE (50 * SURE_MS) /* several of the kernel's ticks */

#define READ(word) atomic_load_explicit(&(word), memory_order_relaxed)
#define WRITE(word, value) atomic_store_explicit(&(word), value, memory_order_relaxed)

static void add_work(struct work *sum, struct work more)
{
    sum->done += more.done;
    sum->open_time += more.open_time;
    sum->run_time += more.run_time;
    sum->wait_time += more.wait_time;
}

static double advance(uint64_t *last, uint64_t now)
{
    uint64_t change = now - *last;
    *last = now;
    return (double)change;
}

/* Returns whether any request has ended. Until one has, its time is left uncounted. */
static bool read_work(struct instance *instance)
{
    const struct sure_load *load = &domain_seat(&instance->member)->load;
    struct meter *meter = &instance->meter;
    uint32_t done = READ(load->done);
    if (done == meter->done)
        return false;
    struct work work = {
        .done = done - meter->done,
        .open_time = advance(&meter->open_time, READ(load->open_time)),
        .run_time = advance(&meter->run_time, READ(load->run_time)),
        .wait_time = advance(&meter->wait_time, READ(load->wait_time)),
    };
    meter->done = done;
    add_work(&meter->work, work);
    add_work(&instance->function->scaler.work, work);
    return true;
}

static uint32_t frames_from(enum link_end end, const struct cell *link)
{
    char *pool = link->ends[LINK_CALLEE]->domain->port.pool.base;
    return READ(sure_cell_at(pool, domain_cell_index(link))->indexes[end].frames);
}

uint64_t meter_queue(const struct instance *instance)
{
    uint64_t unanswered = 0;
    const struct cell *link;
    DOMAIN_EACH_LINK (link, &instance->member, LINK_CALLEE) {
        uint32_t replies = frames_from(LINK_CALLEE, link); /* first, so never the greater */
        unanswered += link->parent ? 0 : frames_from(LINK_CALLER, link) - replies;
    }
    uint32_t open = READ(domain_seat(&instance->member)->load.open);
    return sure_min(sure_max(unanswered, open), MAX_QUEUE);
}

/* Returns how many requests have come. */
static uint64_t read_queue(struct instance *instance)
{
    uint64_t arrivals = 0;
    struct cell *link;
    DOMAIN_EACH_LINK (link, &instance->member, LINK_CALLEE) {
        uint32_t requests = frames_from(LINK_CALLER, link);
        arrivals += link->parent ? 0 : requests - link->requests_counted;
        link->requests_counted = requests;
    }
    instance->meter.queue = meter_queue(instance);
    return arrivals;
}

void meter_advise(struct instance *instance)
{
    const struct function *function = instance->function;
    struct capacity own = capacity_of(&instance->meter.work, function->program.spec);
    const struct capacity *capacity = own.is_certain ? &own : &function->scaler.capacity;
    struct sure_advice *advice = &domain_seat(&instance->member)->advice;
    instance->meter.crowded_at = capacity->crowded_at;
    WRITE(advice->cost,
          capacity->cost < SURE_MAX_TIMEOUT ? (uint64_t)capacity->cost : SURE_MAX_TIMEOUT);
    WRITE(advice->crowded_at, capacity->crowded_at);
    /* Requests that have a place may only be waiting, and cost the next one nothing. */
    WRITE(advice->refuse_from, capacity->is_certain ? function->program.spec->concurrency : 0);
}

struct census meter_read(struct function *function)
{
    struct census census = {.is_crowded = true};
    struct instance *instance;
    TAILQ_FOREACH (instance, &function->instances, sibling) {
        if (instance->is_seed || instance->state == INSTANCE_STOPPING)
            continue;
        census.is_active |= read_work(instance);
        census.arrivals += read_queue(instance);
        census.starting += instance->state == INSTANCE_STARTING;
        census.running += instance->state == INSTANCE_RUNNING;
        census.draining += instance->state == INSTANCE_DRAINING;
        census.queue += instance->state == INSTANCE_DRAINING ? 0 : instance->meter.queue;
    }
    census.is_active |= census.arrivals || census.queue;

    function->scaler.capacity = capacity_of(&function->scaler.work, function->program.spec);
    TAILQ_FOREACH (instance, &function->instances, sibling) {
        if (instance->state != INSTANCE_RUNNING)
            continue;
        if (census.is_active)
            meter_advise(instance);
        census.is_crowded &= instance->meter.queue >= instance->meter.crowded_at;
    }
    return census;
}

static void forget(struct work *work)
{
    if (work->done > REMEMBERED)
        *work = (struct work){MEMORY * work->done, MEMORY * work->open_time,
                              MEMORY * work->run_time, MEMORY * work->wait_time};
}

void meter_forget(struct function *function)
{
    forget(&function->scaler.work);
    struct instance *instance;
    TAILQ_FOREACH (instance, &function->instances, sibling)
        forget(&instance->meter.work);
}

/* Summed over the cores. */
static double idle_seconds(void)
{
    char line[64] = "";
    FILE *file = fopen("/proc/uptime", "re");
    if (file) {
        if (!fgets(line, sizeof line, file))
            line[0] = 0;
        fclose(file);
    }
    return strtod(strchrnul(line, ' '), NULL);
}

bool meter_take_idle_core(void)
{
    static uint64_t sampled_at;
    static double idle_before, cores;
    uint64_t now = node_clock();
    if (now >= sampled_at + CPU_SAMPLE) {
        double idle = idle_seconds();
        cores = (idle - idle_before) / seconds_until(now, sampled_at);
        idle_before = idle;
        sampled_at = now;
    }
    bool has_one = cores >= 0.5;
    cores -= has_one;
    return has_one;
}
