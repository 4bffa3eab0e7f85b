/* What instances can take, from what their requests have cost. Times are in nanoseconds. */
#pragma once

#include "app/app.h"

/* Sums over recent requests. See struct sure_load. */
struct work {
    double done, open_time, run_time, wait_time;
};

struct capacity {
    double latency, run_time; /* of one request; 0 while unknown */
    double cost;              /* as in struct sure_advice */
    double patience;          /* how long a request may queue before more instances are in order */
    uint32_t crowded_at;
    bool is_certain;
    bool is_bound_by_cpu; /* rather than by `concurrency` */
};

struct capacity capacity_of(const struct work *work, const struct app_function *spec);

/* The instances that it takes to serve `rate` requests a second, and to work off `queue`. */
uint64_t capacity_needed(const struct capacity *capacity, const struct app_function *spec,
                         double rate, uint64_t queue, uint64_t instances);
