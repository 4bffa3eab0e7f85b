/*
 * What each caller asks of a store, and what it must be told. Both sides' clients run this, so they
 * differ only in how a step travels. No two callers share a key.
 */
#ifndef BENCH_WORKLOAD_H
#define BENCH_WORKLOAD_H

#include "window.h"

#include <stdlib.h>
#include <string.h>

#define KEY_SIZE 12 /* with its NUL */
#define KEY_PREFIX "k/"
#define KEYS_PER_PAGE (32 * 1024 / KEY_SIZE)
#define MAX_VALUE (1024 * 1024)
#define SHIFTS 4093
#define TTL_SECONDS 86400

enum job { JOB_FILL, JOB_GET, JOB_PUT, JOB_PUT_EXPIRING, JOB_SWAP, JOB_CHURN, JOB_LIST, JOBS };
enum verb { STOP, GET, GET_ABSENT, GET_WRITTEN, PUT, SWAP, DELETE, LIST };

struct workload {
    enum job job;
    uint64_t keys, size, callers;
    struct window window;
};

/* A value is this, then noise that shifts with the version, so that a write changes every page. */
struct stamp {
    uint64_t index, version;
};

struct caller {
    struct workload *load;
    uint64_t number, random;
    enum verb verb; /* of the step under way */
    char key[KEY_SIZE];
    struct stamp stamp; /* of what was last read, or is being written */
};

static unsigned char noise[MAX_VALUE + SHIFTS];

static inline uint64_t next_random(uint64_t *state)
{
    *state = *state * 6364136223846793005 + 1442695040888963407;
    return *state >> 32;
}

/* Returns whether it makes sense. */
static inline bool workload_set(struct workload *load, const char *job, uint64_t keys,
                                uint64_t size, uint64_t callers)
{
    static const char *const names[JOBS] = {"fill", "get",   "put", "expiring",
                                            "swap", "churn", "list"};
    static uint64_t state;
    if (!state)
        for (size_t i = 0; i < sizeof noise; i++)
            noise[i] = next_random(&state);
    *load = (struct workload){.keys = keys, .size = size, .callers = callers};
    while (load->job < JOBS && strcmp(job, names[load->job]) != 0)
        load->job++;
    return load->job < JOBS && callers && callers <= keys && size >= sizeof(struct stamp) &&
           size <= MAX_VALUE;
}

/* A store holds the even numbers, so that an odd one is a new key among the old. */
static inline void spell_key(char key[KEY_SIZE], uint64_t index)
{
    memcpy(key, KEY_PREFIX, sizeof KEY_PREFIX);
    key[KEY_SIZE - 1] = 0;
    for (size_t at = KEY_SIZE - 1; at-- > strlen(KEY_PREFIX); index /= 10)
        key[at] = (char)('0' + index % 10);
}

static inline void write_value(char *value, size_t size, struct stamp stamp)
{
    memcpy(value, &stamp, sizeof stamp);
    memcpy(value + sizeof stamp, noise + stamp.version % SHIFTS, size - sizeof stamp);
}

/* What a swap expects. */
static inline struct stamp stamp_before(const struct caller *caller)
{
    return (struct stamp){caller->stamp.index, caller->stamp.version - 1};
}

static inline void turn_to(struct caller *caller, enum verb verb, uint64_t index)
{
    caller->verb = verb;
    caller->stamp = (struct stamp){index, next_random(&caller->random)};
    spell_key(caller->key, index);
}

static inline void begin_operation(struct caller *caller)
{
    static const enum verb first[JOBS] = {PUT, GET, PUT, PUT, GET, PUT, LIST};
    const struct workload *load = caller->load;
    uint64_t turn = next_random(&caller->random) % (load->keys / load->callers);
    uint64_t index = 2 * (turn * load->callers + caller->number);
    turn_to(caller, first[load->job], index + (load->job == JOB_CHURN));
}

static inline struct caller caller_start(struct workload *load, uint64_t number)
{
    struct caller caller = {load, number, .random = (uint64_t)window_now_us() + (number << 40)};
    if (load->job == JOB_FILL)
        turn_to(&caller, PUT, 2 * number);
    else
        begin_operation(&caller);
    return caller;
}

/* On to the next step. A caller's last one reads back its last write. */
static inline void caller_advance(struct caller *caller)
{
    struct workload *load = caller->load;
    enum verb done = caller->verb;
    if (load->job == JOB_FILL) {
        uint64_t index = caller->stamp.index + 2 * load->callers;
        turn_to(caller, index < 2 * load->keys ? PUT : STOP, index);
    } else if (done == GET_ABSENT || done == GET_WRITTEN) {
        caller->verb = STOP;
    } else if (load->job == JOB_SWAP && done == GET) {
        caller->verb = SWAP;
        caller->stamp.version++;
    } else if (load->job == JOB_CHURN && done == PUT) {
        caller->verb = DELETE;
    } else if (window_count(&load->window)) {
        begin_operation(caller);
    } else if (done == PUT || done == SWAP) {
        caller->verb = GET_WRITTEN;
    } else {
        caller->verb = done == DELETE ? GET_ABSENT : STOP;
    }
}

static inline unsigned caller_ttl(const struct caller *caller)
{
    return caller->load->job == JOB_PUT_EXPIRING ? TTL_SECONDS : 0;
}

static inline bool check_value(struct caller *caller, const char *value, size_t size)
{
    struct stamp stamp;
    if (size != caller->load->size)
        return false;
    memcpy(&stamp, value, sizeof stamp);
    if (stamp.index != caller->stamp.index ||
        (caller->verb == GET_WRITTEN && stamp.version != caller->stamp.version))
        return false;
    caller->stamp = stamp;
    return !memcmp(value + sizeof stamp, noise + stamp.version % SHIFTS, size - sizeof stamp);
}

/* Of the page that follows the caller's key. */
static inline size_t keys_in_page(const struct caller *caller)
{
    uint64_t left = caller->load->keys - 1 - caller->stamp.index / 2;
    return left < KEYS_PER_PAGE ? left : KEYS_PER_PAGE;
}

static inline bool check_listed(const struct caller *caller, size_t position, const char *key)
{
    char expected[KEY_SIZE];
    spell_key(expected, caller->stamp.index + 2 * (position + 1));
    return !strncmp(key, expected, KEY_SIZE);
}

#endif
