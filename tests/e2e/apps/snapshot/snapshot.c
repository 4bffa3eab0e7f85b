/* Leaves all kinds of state behind in sure_init, and shows what an instance finds of it. */
#include "actions.h"

#include <fenv.h>
#include <sys/auxv.h>
#include <sys/random.h>
#include <time.h>

#define MIB (1024UL * 1024)
#define HOT_ADDRESSES 0x10001fff08 /* in struct guest_seed */

static uint32_t from_init, from_reseed;
static int reseeds, visits = 100;
static __thread int per_thread;
static struct timespec init_time;
static uint32_t **marks;
static long mark_count;

/* Most are near each other, and some are far apart. */
static void leave_marks(void)
{
    mark_count = getenv("MARKS") ? strtol(getenv("MARKS"), NULL, 10) : 3;
    marks = calloc(mark_count, sizeof *marks);
    for (long i = 0; i < mark_count; i++) {
        marks[i] = malloc(i % 30 == 2 ? 2 * MIB : 12000);
        *marks[i] = from_init + i;
    }
}

static void name_the_memory_of_others(void)
{
    const uint64_t addresses[] = {(uint64_t)sure_init, 0x18000000000, 0x10000000000, 0x7ffffff000,
                                  UINT64_MAX};
    memcpy((uint64_t *)HOT_ADDRESSES + 19, addresses, sizeof addresses);
}

int sure_init(void)
{
    from_init = arc4random();
    per_thread = 42;
    leave_marks();
    if (!getauxval(AT_SYSINFO_EHDR)) /* in a VM */
        name_the_memory_of_others();
    fesetround(FE_UPWARD);
    printf("init %u", from_init); /* stays in the buffer */
    sure_sleep_ms(50);            /* longer than a clone's own clock has run */
    return clock_gettime(CLOCK_MONOTONIC, &init_time);
}

void sure_reseed(void)
{
    from_reseed = arc4random();
    reseeds++;
}

static sure_msg *state(sure_msg *request)
{
    (void)request;
    long intact = 0;
    for (long i = 0; i < mark_count; i++)
        intact += *marks[i] == from_init + i;
    volatile double one = 1;
    uint64_t random = 0;
    getrandom(&random, sizeof random, 0);
    struct timespec now, wall;
    clock_gettime(CLOCK_MONOTONIC, &now);
    clock_gettime(CLOCK_REALTIME, &wall);
    return sure_printf(
        "{\"init\": %u, \"reseed\": %u, \"reseeds\": %d, \"visits\": %d, \"per_thread\": %d,"
        " \"marks\": %ld, \"x87_rounds_up\": %d, \"sse_rounds_up\": %d, \"getrandom\": %lu,"
        " \"arc4random\": %u, \"at_random\": %lu, \"since_init_ns\": %ld, \"wall\": %ld}",
        from_init, from_reseed, reseeds, ++visits, per_thread, intact, fegetround() == FE_UPWARD,
        one + 1e-30 > 1, random, arc4random(), *(const uint64_t *)getauxval(AT_RANDOM),
        (now.tv_sec - init_time.tv_sec) * 1000000000 + now.tv_nsec - init_time.tv_nsec,
        wall.tv_sec * 1000 + wall.tv_nsec / 1000000);
}

/* Touches a page in each of so many MiB. */
static sure_msg *fill(sure_msg *request)
{
    size_t size = number(request, "mib") * MIB;
    volatile char *memory = malloc(size);
    for (size_t done = 0; memory && done < size; done += MIB)
        memory[done] = 1;
    return sure_printf("%s", memory ? "filled" : "no room");
}

ACTIONS(ACTION(state), ACTION(fill))
