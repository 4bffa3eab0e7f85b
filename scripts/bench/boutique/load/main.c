/*
 * load PORT CLIENTS WARM_UP_MS MS SEED
 *
 * Prints an empty line as the measured window opens, and as it closes a line with the replies in
 * it, its seconds, and their p50 and p99 in microseconds. Then it waits for the last replies, so
 * that it leaves the shop idle.
 */
#include "histogram.h"
#include "shopper.h"

#include <stdio.h>

#define MILLISECOND 1000000UL
#define PATIENCE (30000 * MILLISECOND)
#define TICK_MS 10
/* A slow shop answers in waves, so a window stays open for this many replies to each client. */
#define MIN_WAVES 2

static enum { WARMING, MEASURING, DRAINING } phase;
static struct histogram latencies;
static size_t unserved; /* shoppers that have yet to get their first page */
static size_t lacking;  /* replies, before the window may close */
static size_t active;

static bool on_answer(struct shopper *shopper)
{
    unserved -= shopper->replies == 1;
    if (phase == MEASURING) {
        histogram_add(&latencies, loop_now() - shopper->sent_at);
        lacking -= lacking > 0;
    }
    active -= phase == DRAINING;
    return phase != DRAINING;
}

/* Until the time has come and *pending is 0. Returns the time then. */
static uint64_t run_until(uint64_t end, const size_t *pending)
{
    for (;;) {
        uint64_t now = loop_now();
        if (now >= end && !*pending)
            return now;
        if (now >= end + PATIENCE)
            errx(1, "%zu replies did not come", *pending);
        loop_wait(TICK_MS);
        while (loop_step())
            continue;
    }
}

int main(int argc, char **argv)
{
    if (argc != 6)
        errx(2, "usage: load PORT CLIENTS WARM_UP_MS MS SEED");
    uint16_t port = strtoul(argv[1], NULL, 10);
    size_t clients = unserved = active = strtoul(argv[2], NULL, 10);
    uint64_t warm_up = strtoul(argv[3], NULL, 10) * MILLISECOND;
    uint64_t window = strtoul(argv[4], NULL, 10) * MILLISECOND;
    uint64_t seed = strtoul(argv[5], NULL, 10);
    setvbuf(stdout, NULL, _IOLBF, 0);

    struct shopper *shoppers = calloc(clients, sizeof *shoppers);
    if (!shoppers)
        err(1, "cannot make %zu clients", clients);
    for (size_t i = 0; i < clients; i++) {
        shoppers[i].answered = on_answer;
        shopper_start(&shoppers[i], port, seed << 20 | i);
    }
    run_until(loop_now(), &unserved);
    uint64_t opened = run_until(loop_now() + warm_up, &unserved);

    phase = MEASURING;
    lacking = MIN_WAVES * clients;
    puts("");
    uint64_t closed = run_until(opened + window, &lacking);
    printf("%lu %f %f %f\n", latencies.total, (closed - opened) / 1e9,
           histogram_quantile(&latencies, 0.5) / 1e3, histogram_quantile(&latencies, 0.99) / 1e3);

    phase = DRAINING;
    run_until(closed, &active);
    free(shoppers);
    return 0;
}
