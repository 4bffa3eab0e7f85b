/* Ways to go wrong by accident. */
#include "actions.h"

#include <assert.h>

int sure_init(void)
{
    const char *result = getenv("INIT_RESULT"), *ms = getenv("INIT_MS");
    if (ms)
        sure_sleep_ms(strtol(ms, NULL, 10));
    return result ? (int)strtol(result, NULL, 10) : 0;
}

static sure_msg *fine(sure_msg *request)
{
    sure_sleep_ms(number(request, "ms"));
    return request;
}

static sure_msg *wild(sure_msg *request)
{
    fputs("last words", stderr);
    *(volatile int *)number(request, "address") = 1;
    return request;
}

static sure_msg *divide(sure_msg *request)
{
    return sure_printf("%ld", number(request, "a") / number(request, "b"));
}

static sure_msg *trap(sure_msg *request)
{
    __builtin_trap();
}

static sure_msg *asserts(sure_msg *request)
{
    assert(!request);
    return request;
}

static sure_msg *exits(sure_msg *request)
{
    exit(3);
}

static sure_msg *overflow(sure_msg *request)
{
    volatile char frame[1 << 21];
    frame[0] = 1;
    return frame[0] ? request : NULL;
}

static sure_msg *twice(sure_msg *request)
{
    sure_free(request);
    return request;
}

static sure_msg *spin(sure_msg *request)
{
    for (;;)
        __asm__ volatile("");
    return NULL;
}

/* Crashes while it holds most of its quota of buffers. */
static sure_msg *greedy(sure_msg *request)
{
    for (int i = 0; i < 3; i++)
        if (!sure_alloc(256UL << 20))
            return sure_printf("the pool is full");
    abort();
}

ACTIONS(ACTION(fine), ACTION(wild), ACTION(divide), ACTION(trap), ACTION(asserts), ACTION(exits),
        ACTION(overflow), ACTION(twice), ACTION(spin), ACTION(greedy))
