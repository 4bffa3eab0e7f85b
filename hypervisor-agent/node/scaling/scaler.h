/*
 * How many instances a function has. The scaler reads counters in the pool, which a guest may have
 * made up: that can cost its own function instances or gain it some, within its bounds.
 */
#pragma once

#include "node/scaling/capacity.h"
#include "node/scaling/forecast.h"

#include <ev.h>

struct function;
struct instance;
struct member;

#define SCALER_PLANS 10

/* An instance's counters as last read, and what they came to. */
struct meter {
    uint32_t done;
    uint64_t open_time, run_time, wait_time;
    struct work work;
    uint32_t queue, crowded_at;
};

struct scaler {
    struct app_scale bounds; /* the manifest's, or what has replaced them */
    ev_timer timer;
    struct work work;
    struct capacity capacity;
    struct forecast forecast;
    uint64_t arrivals, sampled_at; /* since the last sample */
    uint64_t plans[SCALER_PLANS];  /* what the last samples called for, newest first */
    uint64_t active_at, ready_at, start_time;
    double rate; /* as last predicted */
};

void scaler_open(struct function *function);
void scaler_close(struct function *function);
void scaler_set_bounds(struct function *function, struct app_scale bounds);

/* A caller has no link to it, or only crowded ones, and is among its askers. */
void scaler_hear_of_need(struct function *function, const struct member *caller);
void scaler_look_soon(struct function *function);
void scaler_note_ready(struct instance *instance);

/* meter.c */

/* A function's instances at one look. */
struct census {
    uint64_t starting, running, draining;
    uint64_t queue, arrivals;
    bool is_active;  /* anything has happened since the last look */
    bool is_crowded; /* each that runs is */
};

/* Reads the instances' counters, and writes their advice. */
struct census meter_read(struct function *function);
/* Lets older requests count for less. */
void meter_forget(struct function *function);
void meter_advise(struct instance *instance);
/* The requests that it has open or waiting, at this moment. */
uint64_t meter_queue(const struct instance *instance);
/* Claims a core that nobody has been using, if there is one. */
bool meter_take_idle_core(void);
