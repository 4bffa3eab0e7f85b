/* Crosses the gate without the library, to get at what that would never ask for or look at. */
#include "actions.h"

#include <time.h>

/* As in abi/gate.h. */
enum { CALL = 1, REPLY = 2, FOLLOW_UP = 8, REPLY_EARLY = 9, PENDING = 1, ROOM = 200 * 1024 };

struct op {
    uint16_t kind;
    int16_t result, status;
    uint16_t target;
    uint32_t request, buffer, head_size, body_size;
    const char *head, *body;
    uint64_t deadline, cookie, origin;
};

static struct {
    uint32_t size;
    uint16_t kind;
    int16_t status;
    uint32_t request, buffer, head_size, body_size;
    uint64_t body, cookie, origin;
    char rest[ROOM];
} event;

/* Sends function 1 the request's body as a head, and waits for the outcome. */
static int send(sure_msg *request, uint16_t kind, uint64_t origin)
{
    struct op op = {.kind = kind,
                    .result = PENDING,
                    .target = 1,
                    .head = sure_data(request),
                    .head_size = sure_size(request),
                    .deadline = UINT64_MAX,
                    .origin = origin};
    uint64_t batch[8] = {(uint64_t)&op, (uint64_t)&event, 1 | (uint64_t)ROOM << 32, UINT64_MAX};
    (**(void (**)(void *))number(request, "info"))(batch);
    return op.result < 0 ? op.result : event.status;
}

static sure_msg *leftovers(sure_msg *request)
{
    int status = send(request, CALL, 0);
    return sure_printf("%d %s", status,
                       memmem(event.rest, ROOM, "lassified", 9) ? "seen" : "clean");
}

static sure_msg *follow(sure_msg *request)
{
    int first = send(request, CALL, 0);
    return sure_printf("%d %d", first, send(request, FOLLOW_UP, event.origin));
}

static sure_msg *large(sure_msg *request)
{
    sure_msg *reply = sure_alloc(number(request, "size"));
    return reply ? reply : error_name(-ENOMEM);
}

/* Asks ?target= for more than a pool of replies, and takes none. */
static _Noreturn sure_msg *deaf(sure_msg *request)
{
    enum { COUNT = 3200 };
    static const char head[] = "Action\0large\0size\0"
                               "70000";
    static struct op ops[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        ops[i] = (struct op){CALL,
                             PENDING,
                             .target = number(request, "target"),
                             .head = head,
                             .head_size = sizeof head,
                             .deadline = UINT64_MAX};
    /* Without a pause: its link looks crowded, and the agent's leave to go on soon runs out. */
    void (*cross)(void *) = *(void (**)(void *))number(request, "info");
    for (uint64_t count = 0;; count += count < COUNT ? 100 : 0)
        for (clock_t until = clock() + CLOCKS_PER_SEC / 50; clock() < until;)
            cross((uint64_t[8]){(uint64_t)ops, 0, count});
}

/* As an instance's first request: opens a stream, takes the first pull, and never answers that. */
static _Noreturn sure_msg *linger(sure_msg *request)
{
    static const char head[] = ":stream\0abcdefabcdefabcdefabcdefabcdefab";
    struct op op = {REPLY_EARLY, PENDING, 200, .head = head, .head_size = sizeof head};
    for (;; op = (struct op){REPLY, op.kind == REPLY_EARLY ? PENDING : 0, 200}) {
        uint64_t batch[8] = {(uint64_t)&op, (uint64_t)&event, 1 | (uint64_t)ROOM << 32, UINT64_MAX};
        (**(void (**)(void *))number(request, "info"))(batch);
    }
}

ACTIONS(ACTION(linger), ACTION(leftovers), ACTION(follow), ACTION(large), ACTION(deaf))
