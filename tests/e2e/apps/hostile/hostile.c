/* Tries what the gate forbids. Each action answers only if it was not stopped. */
#include "actions.h"

#include <sys/mman.h>

enum { LARGE = 100001, PAGE = 4096 };

static sure_msg *fine(sure_msg *request)
{
    return request;
}

static sure_msg *peek(sure_msg *request)
{
    return sure_printf("%lu", *(volatile uint64_t *)number(request, "address"));
}

static sure_msg *poke(sure_msg *request)
{
    *(volatile uint32_t *)number(request, "address") = 0;
    return request;
}

static sure_msg *write_code(sure_msg *request)
{
    *(volatile char *)(uintptr_t)fine = 0;
    return request;
}

static sure_msg *run_data(sure_msg *request)
{
    static unsigned char code[PAGE] __attribute__((aligned(PAGE))) = {0xc3};
    mprotect(code, sizeof code, PROT_READ | PROT_EXEC);
    ((void (*)(void))(uintptr_t)code)();
    return request;
}

static sure_msg *run_message(sure_msg *request)
{
    unsigned char *code = sure_data(sure_alloc(LARGE));
    *(volatile unsigned char *)code = 0xc3;
    ((void (*)(void))(uintptr_t)code)();
    return request;
}

/* The peer answers with a small message, so the buffer does not come back. */
static sure_msg *after_send(sure_msg *request)
{
    sure_msg *message = sure_alloc(number(request, "size"));
    volatile char *bytes = sure_data(message);
    bytes[0] = 1;
    sure_set_header(message, "Action", "tail");
    sure_call("peer", message, &message);
    return sure_printf("%d", bytes[0]);
}

static sure_msg *after_free(sure_msg *request)
{
    sure_msg *message = sure_alloc(number(request, "size"));
    volatile char *bytes = sure_data(message);
    bytes[0] = 1;
    sure_free(message);
    sure_sleep_ms(1);
    return sure_printf("%d", bytes[0]);
}

/* A longer message has just had the same place. */
static sure_msg *past_end(sure_msg *request)
{
    sure_free(sure_alloc(4UL * LARGE));
    volatile char *bytes = sure_data(sure_alloc(LARGE));
    return sure_printf("%d", bytes[LARGE + PAGE]);
}

/* Counts the bytes that are not zero between the request's end and that of its page. */
static sure_msg *tail(sure_msg *request)
{
    const char *bytes = sure_data(request);
    size_t found = 0;
    for (size_t i = sure_size(request); i % PAGE; i++)
        found += bytes[i] != 0;
    return sure_printf("%zu", found);
}

static sure_msg *fresh(sure_msg *request)
{
    return sure_alloc(LARGE);
}

static sure_msg *jump(sure_msg *request)
{
    ((void (*)(void *))number(request, "address"))(request);
    return request;
}

static sure_msg *count(sure_msg *request)
{
    static long requests;
    return sure_printf("%ld", ++requests);
}

static sure_msg *port(sure_msg *request)
{
    __asm__ volatile("outb %al, $0x80");
    return request;
}

enum { OP_SIZE = 56, OP_FREE = 4, OP_ALLOC = 3, OP_PENDING = 1 << 16 };

/* The test says where the node keeps the gate's address. */
static void cross(const sure_msg *request, void *ops, uint64_t op_count, void *events,
                  uint64_t event_room)
{
    uint64_t batch[8] = {(uint64_t)ops, (uint64_t)events, op_count | event_room << 32};
    (**(void (**)(void *))number(request, "info"))(batch);
}

/* Crosses the gate with one operation of the test's making, which is the request's body. */
static sure_msg *forge(sure_msg *request)
{
    static uint64_t op[16];
    memcpy(op, sure_data(request), sure_size(request));
    cross(request, op, 1, NULL, 0);
    return error_name((int16_t)(op[0] >> 16));
}

static sure_msg *reuse(sure_msg *request)
{
    static uint32_t op[OP_SIZE / 4] = {OP_ALLOC | OP_PENDING, [5] = LARGE};
    cross(request, op, 1, NULL, 0);
    for (int i = 0; i < 2; i++) {
        op[0] = OP_FREE | OP_PENDING;
        cross(request, op, 1, NULL, 0);
    }
    return request;
}

/* Only a buffer is memory that anyone else could change while the runtime checks it. */
static sure_msg *shared_ops(sure_msg *request)
{
    cross(request, sure_data(sure_alloc(LARGE)), 1, NULL, 0);
    return request;
}

/* Has the runtime write its events to ?address=. */
static sure_msg *aim_events(sure_msg *request)
{
    cross(request, NULL, 0, (void *)number(request, "address"), 1 << 20);
    return request;
}

ACTIONS(ACTION(fine), ACTION(peek), ACTION(poke), ACTION(write_code), ACTION(run_data),
        ACTION(run_message), ACTION(after_send), ACTION(after_free), ACTION(past_end), ACTION(tail),
        ACTION(fresh), ACTION(port), ACTION(forge), ACTION(jump), ACTION(count), ACTION(reuse),
        ACTION(shared_ops), ACTION(aim_events))
