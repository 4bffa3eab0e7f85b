/* Prints, and crashes in known places: test_logs.py finds their lines by the comments. */
#include "actions.h"

#include <assert.h>
#include <unistd.h>

#define APART __attribute__((noipa))

static sure_msg *print(sure_msg *request)
{
    fwrite(sure_data(request), 1, sure_size(request), stderr);
    return sure_alloc(0);
}

/* One write for each line. The first are so far apart that each wakes the agent. */
static sure_msg *chatter(sure_msg *request)
{
    for (long n = 0; n < number(request, "lines"); n++) {
        printf("line %ld of some chatter\n", n);
        if (n < number(request, "slow"))
            sure_sleep_ms(1);
    }
    if (sure_query(request, "abort"))
        abort();
    while (sure_query(request, "spin"))
        continue;
    return request;
}

static inline __attribute__((always_inline)) void poke(volatile int *address)
{
    *address = 1; /* poke */
}

APART static void store(int *address)
{
    poke(address); /* store */
}

static sure_msg *wild(sure_msg *request)
{
    store(NULL); /* wild */
    return request;
}

APART static size_t measure(const char *text)
{
    return strlen(text); /* measure */
}

static sure_msg *libc(sure_msg *request)
{
    return sure_alloc(measure(NULL)); /* libc */
}

static sure_msg *asserts(sure_msg *request)
{
    assert(!request); /* asserts */
    return request;
}

APART static int descend(int depth)
{
    return descend(depth + 1) ^ depth; /* descend */
}

static sure_msg *recurse(sure_msg *request)
{
    return sure_alloc(descend(0)); /* recurse */
}

APART static char hoard(void)
{
    volatile char frame[1 << 21];
    frame[0] = 1;
    return frame[0];
}

static sure_msg *overflow(sure_msg *request)
{
    return sure_alloc(hoard()); /* overflow */
}

static sure_msg *astray(sure_msg *request)
{
    ((void (*)(void))number(request, "address"))(); /* astray */
    return request;
}

/* Crashes with its body on the stack and in registers. */
static sure_msg *spill(sure_msg *request)
{
    volatile uint64_t words[64];
    for (size_t i = 0; i < 64; i++)
        words[i] = *(uint64_t *)sure_data(request);
    __asm__ volatile("mov %0, %%rbx; mov %0, %%r12; ud2" : : "r"(words[0]) : "rbx", "r12");
    return request;
}

int sure_init(void)
{
    if (getenv("PRINT_AT_INIT"))
        puts("starting");
    if (getenv("CRASH_AT_INIT"))
        store(NULL); /* sure_init */
    return 0;
}

ACTIONS(ACTION(print), ACTION(chatter), ACTION(wild), ACTION(libc), ACTION(asserts),
        ACTION(recurse), ACTION(overflow), ACTION(astray), ACTION(spill))
