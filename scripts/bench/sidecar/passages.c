/*
 * Drives the real chain, built with a choice of filters, as two runtimes do for a call and its
 * reply: four passages. No ring and no gate, so what it times is the sidecar alone.
 *
 *   passages MS BODY_SIZE   prints the nanoseconds of each call, and the bytes that it touched
 */
#include "core/sidecar/sidecar.h"
#include "core/tally.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define IN_FLIGHT 256
#define CALLS_PER_LOOK 1024

enum { CALLER, CALLEE };

static const char texts[] = "-----BEGIN PRIVATE KEY\0DROP TABLE\0<script\0password=";
static const char head[] = ":method\0GET\0:path\0/products/1234";
static const char prose[] =
    "{\"name\": \"Vintage typewriter\", \"price\": 67.99, \"in_stock\": true}, ";

static struct sure_start policy;
static struct sidecar sidecar;
static uint64_t entries;

static uint64_t cpu_time(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * SURE_SECOND + now.tv_nsec;
}

static size_t anonymous_memory(void)
{
    static char text[4096];
    FILE *file = fopen("/proc/self/smaps_rollup", "re");
    if (!file || !fread(text, 1, sizeof text - 1, file) || !strstr(text, "Anonymous:"))
        exit(1);
    fclose(file);
    return strtoul(strstr(text, "Anonymous:") + strlen("Anonymous:"), NULL, 10) * SURE_KIB;
}

static bool send_entry(const struct sure_entry *entry)
{
    static struct sure_entry ring;
    ring = *entry;
    __asm__ volatile("" : : "m"(ring));
    entries++;
    return true;
}

static void start(void)
{
    /* Every call takes from the limit, and none reaches it. */
    policy.targets[CALLEE] = (struct sure_policy){
        SURE_SECOND, SURE_MAX_BODY, .rate = {1, SURE_SECOND}, .entry_uses = SURE_ENTRY_LINE};
    policy.self = CALLEE;
    policy.target_count = 2;
    char *pool =
        mmap(NULL, 2 * SURE_CELL_SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sidecar = (struct sidecar){&policy, pool, sure_cell_at(pool, 1), .send_entry = send_entry};
    const char *name;
    for (uint32_t place = 0; sidecar_filter_at(place, &name); place++)
        sidecar_configure(&sidecar, place, (struct sidecar_setting){texts, sizeof texts});
}

/* As in a runtime, the compiler knows the point, and nothing of the message or the policy. */
static inline __attribute__((always_inline)) void
pass(enum sidecar_point point, const struct sure_message *message, uint64_t call)
{
    uint32_t target = CALLEE;
    __asm__ volatile("" : "+r"(message), "+r"(target) : "r"(&sidecar), "r"(&policy) : "memory");
    uint64_t now = SURE_SECOND + call * SURE_US, waited = 20 * SURE_US << call % 6;
    struct sidecar_passage passage = {point,
                                      .message = message,
                                      .now = now,
                                      .target = target,
                                      .call = call % IN_FLIGHT,
                                      .began = now - waited};
    bool is_request = point == SIDECAR_CALL_OUT || point == SIDECAR_REQUEST_IN;
    if ((is_request && sidecar_check(&sidecar, &passage)) || sidecar_admit(&sidecar, &passage))
        exit(1);
    sidecar_observe(&sidecar, &passage, 0);
}

static bool has(const char *wanted)
{
    const char *name;
    for (uint32_t place = 0; sidecar_filter_at(place, &name); place++)
        if (!strcmp(name, wanted))
            return true;
    return false;
}

static bool saw_all(uint64_t calls)
{
    const struct sure_cell *cell = sidecar.cell;
    return cell->tallies[CALLEE].counts[SURE_ENDING_2XX] == has("metrics") * calls &&
           cell->seat.counters.calls == has("counters") * calls &&
           entries == has("journal") * calls &&
           (*sure_rate_word(sure_pool_rate_words(sidecar.pool), 0) != 0) == has("rate");
}

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    uint64_t duration = strtoul(argv[1], NULL, 10) * SURE_MS, calls = 0;
    static char body[SURE_MAX_COPIED];
    for (size_t i = 0; i < sizeof body; i++)
        body[i] = prose[i % (sizeof prose - 1)];
    struct sure_message message = {.head = head,
                                   .head_size = sizeof head,
                                   .body = body,
                                   .body_size = sure_min(strtoul(argv[2], NULL, 10), sizeof body),
                                   .status = 200};
    anonymous_memory(); /* for what that itself touches */
    size_t memory = anonymous_memory();
    start();

    uint64_t began = cpu_time(), spent;
    while ((spent = cpu_time() - began) < duration) {
        for (uint64_t end = calls + CALLS_PER_LOOK; calls < end; calls++) {
            pass(SIDECAR_CALL_OUT, &message, calls);
            pass(SIDECAR_REQUEST_IN, &message, calls);
            pass(SIDECAR_REPLY_OUT, &message, calls);
            pass(SIDECAR_OUTCOME_IN, &message, calls);
        }
    }
    memory = anonymous_memory() - memory;
    printf("%g %zu\n", (double)spent / (double)calls, memory);
    return !saw_all(calls);
}
