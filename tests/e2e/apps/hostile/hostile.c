/* Tries what the gate forbids. Each action answers only if it was not stopped. */
#include "actions.h"

#include <sys/mman.h>
#include <unistd.h>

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

/* Writes a word at some distance from the start of its console. */
static sure_msg *deface(sure_msg *request)
{
    puts("this opens it");
    char *console = *(char **)number(request, "console_at");
    *(volatile uint64_t *)(console + number(request, "offset")) = 1UL << 40;
    puts("and this has the agent look");
    sure_sleep_ms(10000);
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

static sure_msg *doze(sure_msg *request)
{
    __asm__ volatile("int $4"); /* the runtime's way to sleep */
    return request;
}

enum { OP_SIZE = 64, OP_FREE = 4, OP_ALLOC = 3, OP_PENDING = 1 << 16 };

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

/* Answers behind the library's back, and from then on takes no events. */
static _Noreturn void go_deaf(const sure_msg *request, uint32_t (*ops)[OP_SIZE / 4], size_t count)
{
    enum { OP_REPLY = 2 };
    ops[count][0] = OP_REPLY | OP_PENDING;
    ops[count][1] = 200;
    cross(request, ops, count + 1, NULL, 0);
    for (;;)
        cross(request, NULL, 0, NULL, 0);
}

static sure_msg *loiter(sure_msg *request)
{
    static uint32_t op[1][OP_SIZE / 4];
    go_deaf(request, op, 0);
}

/* Replies early, as a stream does, and renews its request with nobody following up. */
static _Noreturn sure_msg *cling(sure_msg *request)
{
    enum { OP_REPLY_EARLY = 9, OP_RENEW = 10 };
    static uint32_t op[OP_SIZE / 4] = {OP_REPLY_EARLY | OP_PENDING, 200};
    for (;; op[0] = OP_RENEW | OP_PENDING)
        cross(request, op, 1, NULL, 0);
}

/* Makes ?count= calls of ?size= to the function numbered ?target=, and never reads a reply. */
static sure_msg *pester(sure_msg *request)
{
    enum { OP_CALL = 1, MOST = 1024 };
    static uint32_t ops[MOST + 1][OP_SIZE / 4];
    static const char head[] = "Action\0fine", body[60000];
    size_t count = number(request, "count");
    for (size_t i = 0; i < count; i++) {
        uint64_t addresses[] = {(uint64_t)head, (uint64_t)body, UINT64_MAX};
        ops[i][0] = OP_CALL | OP_PENDING;
        ops[i][1] = number(request, "target") << 16;
        ops[i][4] = sizeof head;
        ops[i][5] = number(request, "size");
        memcpy(&ops[i][6], addresses, sizeof addresses);
    }
    /* The link has to come up, and the callee to make room. */
    for (int round = 0; round < 300; round++) {
        cross(request, ops, count, NULL, 0);
        usleep(2000);
    }
    go_deaf(request, ops, count);
}

/* Says READY by itself. Then it has the runtime fault on the first request, or asks for none. */
void sure_reseed(void)
{
    enum { OP_READY = 6 };
    static uint32_t op[OP_SIZE / 4] = {OP_READY | OP_PENDING};
    const char *info = getenv("TRIP_AT_INFO");
    uint64_t batch[8] = {(uint64_t)op, 0x1000, 1 | 1UL << 52, UINT64_MAX};
    if (info)
        (**(void (**)(void *))strtol(info, NULL, 0))(batch);
    if ((info = getenv("SULK_AT_INFO")))
        for (;;)
            (**(void (**)(void *))strtol(info, NULL, 0))((uint64_t[8]){(uint64_t)op, 0, 1});
}

ACTIONS(ACTION(loiter), ACTION(cling), ACTION(pester), ACTION(fine), ACTION(peek), ACTION(poke),
        ACTION(write_code), ACTION(run_data), ACTION(run_message), ACTION(after_send),
        ACTION(after_free), ACTION(past_end), ACTION(tail), ACTION(fresh), ACTION(port),
        ACTION(forge), ACTION(jump), ACTION(count), ACTION(reuse), ACTION(shared_ops),
        ACTION(aim_events), ACTION(doze), ACTION(deface))
